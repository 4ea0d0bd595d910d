// The part of PyTorch's pluggable allocator that capture relies on.
#pragma once

#include <functional>
#include <utility>

#include "driver.h"

struct UsersPool {
  char* next = nullptr;
  void* last = nullptr;
  bool startsDriver = false;

  void reserve() {
    if (std::exchange(startsDriver, false)) kit::start();
    next = next ? next : reinterpret_cast<char*>(kit::allocate(1 << 20));
  }
  void giveBack(void* data) { last = data; }
  void* take(size_t) {
    reserve();
    return last ? std::exchange(last, nullptr) : std::exchange(next, next + 512);
  }
};

namespace torch::cuda::CUDAPluggableAllocator {

struct CUDAPluggableAllocator {
  UsersPool* pool;
  void* malloc(size_t bytes, int8_t device, CUstream stream);
  void raw_delete(void* data);
};

struct CUDAPluggableAllocatorDeleterContext {
  std::function<void(void*)> free_fn_;
  void* data_;
  void free();
};

}  // namespace torch::cuda::CUDAPluggableAllocator

namespace c10::cuda::CUDACachingAllocator {
extern void* allocator;
}
