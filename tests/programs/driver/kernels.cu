#include "kernel.h"

// Steps do not commute, so a result shows the order in which they ran.
extern "C" __global__ void step(unsigned* values, unsigned addend) {
  values[kit::threadNumber()] = values[kit::threadNumber()] * 3 + addend;
}
KIT_EXPORT(step);

extern "C" __global__ void add(unsigned* target, const unsigned* source) {
  target[kit::threadNumber()] += source[kit::threadNumber()];
}
KIT_EXPORT(add);

extern "C" __global__ void delay(unsigned microseconds) { kit::sleep(microseconds); }
KIT_EXPORT(delay);

__device__ unsigned table[64];

extern "C" __global__ void addTable(unsigned* target) {
  target[kit::threadNumber()] += table[kit::threadNumber()];
}
KIT_EXPORT(addTable);

extern "C" __global__ void addCount(unsigned* target, const unsigned* begin, const unsigned* end) {
  target[kit::threadNumber()] += (end - begin) % 1000003;
}
KIT_EXPORT(addCount);

struct Embedded {
  unsigned addend;
  unsigned* target;
  struct __attribute__((packed)) {
    char tag;
    const unsigned* source;
  } packed;
};

extern "C" __global__ void addEmbedded(Embedded it) {
  it.target[kit::threadNumber()] += it.packed.source[kit::threadNumber()] + it.addend;
}
KIT_EXPORT(addEmbedded);

extern "C" __global__ void stepThrough(unsigned** pointer, unsigned addend) {
  (*pointer)[kit::threadNumber()] = (*pointer)[kit::threadNumber()] * 3 + addend;
}
KIT_EXPORT(stepThrough);

// The test driver has no clusters, and answers as if there were two blocks in each.
extern "C" __global__ void addClusterSize(unsigned* target) {
  unsigned blocks = 2;
#ifdef __CUDACC__
  asm("mov.u32 %0, %%cluster_nctarank;" : "=r"(blocks));
#endif
  target[kit::threadNumber()] += blocks;
}
KIT_EXPORT(addClusterSize);
