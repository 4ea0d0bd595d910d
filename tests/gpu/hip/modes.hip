// modes clean|overrun|fault|hidden: a HIP program with no framework, as hipcc builds one.
#include <hip/hip_runtime.h>
#include <hsa/hsa_ext_amd.h>

#include <string>
#include <vector>

#include "gtrace_regions.h"

#define CHECK(call) \
  if (int error = (call)) printf("%s: %d\n", #call, error), exit(1)

constexpr int COUNT = 1000;
constexpr size_t BYTES = COUNT * sizeof(int);

__device__ int bias;

struct Span {
  int count;
  int* data;
};

__global__ void step(Span span, int addend) {
  const int at = blockIdx.x * blockDim.x + threadIdx.x;
  if (at < span.count) span.data[at] = span.data[at] * 3 + addend + bias;
}

static int* zeros() {
  int* data;
  CHECK(hipMalloc(&data, BYTES));
  CHECK(hipMemset(data, 0, BYTES));
  return data;
}

static int last(const int* data) {
  std::vector<int> host(COUNT);
  CHECK(hipMemcpy(host.data(), data, BYTES, hipMemcpyDeviceToHost));
  return host.back();
}

// Eight streams, which share four hardware queues, and a captured graph.
static void clean() {
  const int one = 1;
  CHECK(hipMemcpyToSymbol(HIP_SYMBOL(bias), &one, sizeof one));
  for (int number = 0; number < 8; number++) {
    int *data = zeros(), *copy = zeros();
    hipStream_t stream;
    hipGraph_t graph;
    hipGraphExec_t executable;
    CHECK(hipStreamCreate(&stream));
    step<<<4, 256, 0, stream>>>({COUNT, data}, number);
    CHECK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
    step<<<4, 256, 0, stream>>>({COUNT, data}, 0);
    CHECK(hipMemcpyAsync(copy, data, BYTES, hipMemcpyDeviceToDevice, stream));
    CHECK(hipStreamEndCapture(stream, &graph));
    CHECK(hipGraphInstantiateWithFlags(&executable, graph, 0));
    CHECK(hipGraphLaunch(executable, stream));
    CHECK(last(copy) != 3 * (number + 1) + 1);
  }
}

// The last device's own memory, from HSA.
static int* fromHsa(size_t bytes, int* ordinal) {
  static hsa_amd_memory_pool_t chosen;
  static std::vector<hsa_agent_t> gpus;
  CHECK(hsa_iterate_agents([](hsa_agent_t agent, void*) {
    hsa_device_type_t type;
    CHECK(hsa_agent_get_info(agent, HSA_AGENT_INFO_DEVICE, &type));
    if (type == HSA_DEVICE_TYPE_GPU) gpus.push_back(agent);
    return HSA_STATUS_SUCCESS;
  }, nullptr));
  CHECK(hsa_amd_agent_iterate_memory_pools(gpus.back(), [](hsa_amd_memory_pool_t pool, void*) {
    hsa_amd_segment_t segment;
    CHECK(hsa_amd_memory_pool_get_info(pool, HSA_AMD_MEMORY_POOL_INFO_SEGMENT, &segment));
    if (segment == HSA_AMD_SEGMENT_GLOBAL && !chosen.handle) chosen = pool;
    return HSA_STATUS_SUCCESS;
  }, nullptr));
  void* data;
  CHECK(hsa_amd_memory_pool_allocate(chosen, bytes, 0, &data));
  *ordinal = gpus.size() - 1;
  return static_cast<int*>(data);
}

__global__ void through(int* hidden, int* target) {
  target[threadIdx.x] = hidden[threadIdx.x] = threadIdx.x;
}

static void hidden() {
  static gtrace_regions regions = GTRACE_REGIONS_INIT("hidden");
  int device;
  CHECK(hipInit(0));
  int* segment = fromHsa(2 << 20, &device);
  gtrace_regions_add(&regions, GTRACE_SEGMENT, device, segment, 2 << 20);
  CHECK(hipSetDevice(device));
  int* data = zeros();
  through<<<1, COUNT>>>(segment, data);
  CHECK(last(data) != COUNT - 1);
}

int main(int, char** argv) {
  const std::string mode = argv[1];
  if (mode == "clean") clean();
  if (mode == "hidden") hidden();
  if (mode == "overrun") step<<<4, 256>>>({1024, zeros()}, 0);
  if (mode == "fault") step<<<4, 256>>>({COUNT, reinterpret_cast<int*>(4096)}, 0);
  CHECK(hipDeviceSynchronize());
}
