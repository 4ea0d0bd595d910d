#include "kernels.cu"

__device__ unsigned calls[64];

extern "C" __global__ void addHidden(unsigned* target, const unsigned* source) {
  target[kit::threadNumber()] += source[kit::threadNumber()] + ++calls[kit::threadNumber()];
}
KIT_EXPORT(addHidden);
