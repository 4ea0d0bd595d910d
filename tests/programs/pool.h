// A pool like a framework's: blocks on 512-byte boundaries in one allocation, declared in a sidecar.
#pragma once

#include "gtrace_regions.h"
#include "driver.h"

struct Pool {
  gtrace_regions regions = GTRACE_REGIONS_INIT("pool");
  CUdeviceptr base, next;

  explicit Pool(size_t bytes = 4 << 20) : base(kit::allocate(bytes)), next(base) {
    CHECK(cuMemsetD8_v2(base, 0, bytes));
    CHECK(cuCtxSynchronize());
  }

  CUdeviceptr take(size_t bytes) {
    CUdeviceptr block = takeAt(next, bytes);
    next += (bytes + 511) / 512 * 512;
    return block;
  }

  CUdeviceptr takeAt(CUdeviceptr address, size_t bytes) {
    gtrace_regions_add(&regions, GTRACE_BLOCK, 0, reinterpret_cast<void*>(address), bytes);
    return address;
  }

  void give(CUdeviceptr address) {
    gtrace_regions_delete(&regions, GTRACE_BLOCK, 0, reinterpret_cast<void*>(address));
  }
};
