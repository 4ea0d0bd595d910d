// For the real runtime, where every call fails for want of a GPU. Prints what each one returned.
#include <dlfcn.h>

#include <cstdio>

#include "fat_binary.h"

static void** module = registerBundle();
static const void* scale = registerKernel(module, "scale");
static const void* advance = registerKernel(module, "_Z7advanceIsEvT_4Span");

static void show(hipError_t status) { std::printf("%d ", status); }

int main() {
  void* values = reinterpret_cast<void*>(0x7f0000001000);
  void* allocated = nullptr;
  show(hipMalloc(&allocated, 4000));
  show(hipMemset(values, 7, 96));

  char flag = 1;
  double factor = 2;
  int count = 1000;
  void* scaling[] = {&values, &flag, &factor, &count};
  show(hipLaunchKernel(scale, {4, 2}, 256, scaling, 128, nullptr));
  short start = 0x1122;
  uint64_t span[] = {3, 0x7f0000002000, 5};
  void* advancing[] = {&start, span};
  show(hipExtLaunchKernel(advance, 1, 64, advancing, 0, nullptr, nullptr, nullptr, 0));

  // As Triton finds its calls.
  void* runtime = dlopen("libamdhip64.so.6", RTLD_LAZY);
  hipStream_t stream;
  show(
      t_hipStreamCreateWithPriority(dlsym(runtime, "hipStreamCreateWithPriority"))(&stream, 1, -1));
  show(hipFreeArray(nullptr));
  show(hipMemAdvise(values, 1, hipMemAdviseSetReadMostly, 0));
  show(hipDeviceSynchronize());
  show(hipGetLastError());
}
