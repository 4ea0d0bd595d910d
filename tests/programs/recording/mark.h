#pragma once

#include "driver.h"

// Leaves a fill with this value in the trace, by which a test knows the process and the moment.
inline void mark(uint32_t value) {
  kit::start();
  CUdeviceptr word = kit::allocate(4);
  CHECK(cuMemsetD32_v2(word, value, 1));
  EXPECT(kit::download<uint32_t>(word, 1)[0] == value);
}
