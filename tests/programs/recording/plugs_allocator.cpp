// A program that has put a pool of its own in place of PyTorch's allocator.
#include "../driver/common.h"
#include "torch_cuda.h"

namespace {

using namespace torch::cuda::CUDAPluggableAllocator;

UsersPool pool;
CUDAPluggableAllocator plugged = {&pool};

CUdeviceptr cleared(void* data, size_t bytes = BYTES) {
  CHECK(cuMemsetD8_v2(onDevice(data), 0, bytes));
  return onDevice(data);
}

CUdeviceptr tensor(size_t bytes = BYTES) { return cleared(plugged.malloc(bytes, 0, nullptr), bytes); }

void release(CUdeviceptr address) { plugged.raw_delete(reinterpret_cast<void*>(address)); }

void overrun() { step(nullptr, tensor(BYTES - 16), 1); }

void afterFree() {
  CUdeviceptr stale = tensor();
  release(stale);
  step(nullptr, stale, 1);
}

void afterOlderFree() {
  CUdeviceptr stale = tensor();
  CUDAPluggableAllocatorDeleterContext{[](void* data) { pool.giveBack(data); },
                                       reinterpret_cast<void*>(stale)}
      .free();
  step(nullptr, stale, 1);
}

// Another library takes the address that a tensor had, and one that none has had.
void sharedPool() {
  pool.reserve();
  CUdeviceptr total = tensor();
  release(tensor());
  CUdeviceptr columns[] = {cleared(pool.take(BYTES)), cleared(pool.take(BYTES))};
  for (CUdeviceptr column : columns) step(nullptr, column, 2);
  CHECK(cuProfilerStart());
  for (CUdeviceptr column : columns) add(nullptr, total, column);
  for (int round = 0; round < 5; round++) step(nullptr, total, 0);
  EXPECT(holds(total, 4 * 243));
}

// As a MemPool's: PyTorch's own allocator is the one in use, and takes segments from this one.
void segments() {
  c10::cuda::CUDACachingAllocator::allocator = &pool;
  afterFree();
}

}  // namespace

int main(int, char** argv) {
  c10::cuda::CUDACachingAllocator::allocator = &plugged;
  if (std::strcmp(argv[2], "pool-starts-driver") == 0) {
    pool.startsDriver = true;
    plugged.malloc(BYTES, 0, nullptr);
  }
  return runMode(argv, {{"overrun", overrun},
                        {"pool-starts-driver", afterFree},
                        {"after-free", afterFree},
                        {"after-older-free", afterOlderFree},
                        {"shared-pool", sharedPool},
                        {"segments", segments}});
}
