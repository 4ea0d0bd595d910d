// A segment that capture never sees is declared in a sidecar, and passed whole and in a struct.
#include "gtrace_regions.h"

#include <dlfcn.h>

#define CHECK(call) \
  if (int error = (call)) printf("%s: %d\n", #call, error), exit(1)

constexpr int COUNT = 1000;
constexpr size_t SEGMENT_BYTES = 4 << 20;

struct Span {
  int count;
  int* data;
};

__global__ void double_whole(int* data, int count) {
  if (threadIdx.x < count) data[threadIdx.x] *= 2;
}

__global__ void increment_embedded(Span span) {
  if (threadIdx.x < span.count) span.data[threadIdx.x] += 1;
}

// Asks libc's own dlsym, so that no preloaded library can put a shim in the function's place.
template <typename Function>
static Function* from_driver(const char* name) {
  using Dlsym = void*(void*, const char*);
  void* libc = dlopen("libc.so.6", RTLD_NOW);
  void* driver = dlopen("libcuda.so.1", RTLD_NOW);
  CHECK(!libc || !driver);
  Dlsym* find = reinterpret_cast<Dlsym*>(dlvsym(libc, "dlsym", "GLIBC_2.2.5"));
  CHECK(!find);
  void* function = find(driver, name);
  Dl_info place;
  CHECK(!function || !dladdr(function, &place) || !strstr(place.dli_fname, "libcuda.so"));
  return reinterpret_cast<Function*>(function);
}

int main() {
  static gtrace_regions regions = GTRACE_REGIONS_INIT("hidden");
  CHECK(cudaSetDevice(0));
  CHECK(cudaFree(nullptr));  // makes the context current
  int* segment;
  CHECK(from_driver<int(int**, size_t)>("cuMemAlloc_v2")(&segment, SEGMENT_BYTES));
  gtrace_regions_add(&regions, GTRACE_SEGMENT, 0, segment, SEGMENT_BYTES);

  int host[COUNT];
  for (int i = 0; i < COUNT; i++) host[i] = i;
  int* middle = segment + SEGMENT_BYTES / sizeof(int) / 2;
  CHECK(cudaMemset(segment, 0, SEGMENT_BYTES));
  CHECK(cudaMemcpy(segment, host, sizeof host, cudaMemcpyHostToDevice));
  double_whole<<<1, 1024>>>(segment, COUNT);
  CHECK(cudaMemcpy(host, segment, sizeof host, cudaMemcpyDeviceToHost));
  for (int i = 0; i < COUNT; i++) CHECK(host[i] != 2 * i);
  CHECK(cudaMemcpy(middle, segment, sizeof host, cudaMemcpyDeviceToDevice));
  increment_embedded<<<1, 1024>>>({COUNT, middle});
  CHECK(cudaMemcpy(host, middle, sizeof host, cudaMemcpyDeviceToHost));
  for (int i = 0; i < COUNT; i++) CHECK(host[i] != 2 * i + 1);

  gtrace_regions_delete(&regions, GTRACE_SEGMENT, 0, segment);
  CHECK(from_driver<int(int*)>("cuMemFree_v2")(segment));
  printf("%d\n", host[COUNT - 1]);
}
