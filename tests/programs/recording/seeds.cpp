// Passes 64-bit numbers that look like addresses and are none, beside a segment that is hidden.
#include "driver.h"

int main(int, char** argv) {
  kit::start();
  CUfunction store = kit::function(kit::loadKernels(argv), "store_seed");
  CUdeviceptr out = kit::allocate(8);
  CUdeviceptr hidden = kit::allocateAroundHooks(4 << 20);
  kit::launch(kit::function(kit::loadKernels(argv), "store_is_null"), 1, 1, nullptr, out, hidden);
  const uint64_t seeds[] = {0x9e3779b97f4a7c15, UINT64_MAX, 0x123456789abc, out ^ uint64_t{1} << 44,
                            out | uint64_t{1} << 63, hidden | uint64_t{1} << 56};
  for (uint64_t seed : seeds) {
    kit::launch(store, 1, 1, nullptr, out, seed);
    EXPECT(kit::download<uint64_t>(out, 1)[0] == seed);
  }
}
