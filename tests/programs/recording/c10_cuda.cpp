// Stands in for libc10_cuda.so or libc10_hip.so. ALLOCATOR is the name of the allocator's class.
#include <stdexcept>

#include "c10.h"
#include "driver.h"

#ifndef NAMESPACE
#define NAMESPACE c10::cuda::CUDACachingAllocator
#define DEVICE_TYPE 1
#endif

namespace NAMESPACE {
namespace Native {

struct ALLOCATOR : Allocator {
  static constexpr size_t segmentBytes = 1 << 20;
  static constexpr int64_t blockBytes = 512;
  char* next = nullptr;

  DataPtr allocate(size_t bytes) override {
    if (bytes > blockBytes) throw std::length_error("out of memory");
    return {take()};
  }

  void release(void* data) override {
    reportMemoryUsageToProfiler(data, -blockBytes, 0, segmentBytes, {DEVICE_TYPE, 0});
  }

  void* take() {
    if (!next) next = reinterpret_cast<char*>(kit::allocate(segmentBytes));
    next += blockBytes;
    reportMemoryUsageToProfiler(next, blockBytes, 0, segmentBytes, {DEVICE_TYPE, 0});
    return next;
  }
};

static ALLOCATOR instance;

}  // namespace Native

Allocator* allocator = &Native::instance;

// Libraries' workspaces come this way, around `allocate`.
extern "C" void raw_alloc() { Native::instance.take(); }

}  // namespace NAMESPACE
