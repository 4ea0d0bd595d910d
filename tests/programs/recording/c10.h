// The part of PyTorch's private ABI that capture relies on, under the same mangled names.
#pragma once

#include <cstddef>
#include <cstdint>

namespace c10 {

struct Device {
  int8_t type, index;
};

// With a destructor, it is returned through a hidden pointer, as the real one is.
struct DataPtr {
  void* data;
  ~DataPtr() {}
};

struct Allocator {
  virtual ~Allocator() = default;
  virtual DataPtr allocate(size_t bytes) = 0;
  virtual void release(void* data) = 0;
};

void reportMemoryUsageToProfiler(void* data, int64_t change, size_t allocated, size_t reserved,
                                 Device device);

}  // namespace c10
