#include "kernel.h"

__device__ unsigned launches;

struct alignas(16) Pair {
  int* target;
  int value;
};

extern "C" __global__ void add(int* values, int addend) { values[kit::threadNumber()] += addend; }
KIT_EXPORT(add);

extern "C" __global__ void storePair(char addend, Pair pair) { *pair.target = pair.value + addend; }
KIT_EXPORT(storePair);

extern "C" __global__ void count() { atomicAdd(&launches, 1); }
KIT_EXPORT(count);

extern "C" __global__ void stamp(uint64_t* target, unsigned microseconds) {
  kit::sleep(microseconds);
  *target = kit::clock();
}
KIT_EXPORT(stamp);

extern "C" __global__ void demand(const int* pointer, int positive) {
  KIT_ASSERT(positive > 0);
  kit::requireAligned(pointer, 16);
}
KIT_EXPORT(demand);

extern "C" __global__ void hang() {
  for (;;) kit::sleep(1000);
}
KIT_EXPORT(hang);
