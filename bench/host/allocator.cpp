// Stands in for libc10_cuda.so, with an allocator that hands out the blocks of one pool in turn.
#include "c10.h"
#include "driver.h"

void c10::reportMemoryUsageToProfiler(void*, int64_t, size_t, size_t, Device) {}

namespace c10::cuda::CUDACachingAllocator {
namespace Native {

struct NativeCachingAllocator : Allocator {
  static constexpr int64_t blockBytes = 512;
  static constexpr size_t blocks = 2048;
  static constexpr Device firstGpu = {1, 0};
  CUdeviceptr pool = 0;
  size_t taken = 0;

  DataPtr allocate(size_t) override {
    if (!pool) pool = kit::upload(std::vector<char>(blocks * blockBytes));
    void* block = reinterpret_cast<void*>(pool + taken++ % blocks * blockBytes);
    reportMemoryUsageToProfiler(block, blockBytes, 0, 0, firstGpu);
    return {block};
  }

  void release(void* block) override {
    reportMemoryUsageToProfiler(block, -blockBytes, 0, 0, firstGpu);
  }
};

static NativeCachingAllocator instance;

}  // namespace Native

Allocator* allocator = &Native::instance;

}  // namespace c10::cuda::CUDACachingAllocator
