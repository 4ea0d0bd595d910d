// Stands in for libhsa-runtime64: memory that HIP knows nothing of, and the abort after a fault.
// An agent's and a pool's handle is the ordinal of its device.
#include <hsa/hsa_ext_amd.h>

#include <cstdio>
#include <cstdlib>
#include <map>
#include <mutex>

#include "machine.h"

namespace {

std::mutex lock;
// By the address after the last.
std::map<const void*, hsa_amd_pointer_info_t> allocations;

hsa_amd_pointer_info_t describe(const void* address) {
  std::lock_guard held(lock);
  auto found = allocations.upper_bound(address);
  const bool isInside = found != allocations.end() && found->second.agentBaseAddress <= address;
  return isInside ? found->second : hsa_amd_pointer_info_t{};
}

}  // namespace

bool hsaTestOwns(const void* address) { return describe(address).sizeInBytes > 0; }

void hsaTestAbort() {
  std::fputs("Memory access fault by GPU node-1. Reason: Page not present.\n", stderr);
  std::abort();
}

// HIP must have made the pool's device current.
hsa_status_t hsa_amd_memory_pool_allocate(hsa_amd_memory_pool_t pool, size_t bytes, uint32_t,
                                          void** out) {
  if (CU(cuMemAlloc_v2)(reinterpret_cast<CUdeviceptr*>(out), bytes)) return HSA_STATUS_ERROR;
  std::lock_guard held(lock);
  allocations[static_cast<char*>(*out) + bytes] = {
      sizeof(hsa_amd_pointer_info_t), HSA_EXT_POINTER_TYPE_HSA, *out, *out, bytes, nullptr,
      {pool.handle}};
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_amd_pointer_info(const void* address, hsa_amd_pointer_info_t* out,
                                  void* (*)(size_t), uint32_t*, hsa_agent_t**) {
  if (out->size < sizeof *out) return HSA_STATUS_ERROR_INVALID_ARGUMENT;
  *out = describe(address);
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_agent_get_info(hsa_agent_t, hsa_agent_info_t attribute, void* out) {
  if (attribute != HSA_AGENT_INFO_DEVICE) return HSA_STATUS_ERROR_INVALID_ARGUMENT;
  *static_cast<hsa_device_type_t*>(out) = HSA_DEVICE_TYPE_GPU;
  return HSA_STATUS_SUCCESS;
}
