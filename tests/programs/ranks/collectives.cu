#include "../driver/kernels.cu"

extern "C" __global__ void ncclDevKernel_StandIn(uint8_t* target, size_t bytes, unsigned wait) {
  kit::sleep(wait);
  uint64_t state = wait ? kit::clock() : 0;
  for (size_t i = 0; i < bytes; i++) target[i] = (state = state * 6364136223846793005 + 1) >> 56;
}
KIT_EXPORT(ncclDevKernel_StandIn);

extern "C" __global__ void readClock(unsigned* target) { target[0] = kit::clock(); }
KIT_EXPORT(readClock);
