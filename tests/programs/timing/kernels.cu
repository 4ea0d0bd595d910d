// Kernels of known lengths. Their names tell them apart in a timeline.
#include "kernel.h"

#define PAUSING(name)                                                 \
  extern "C" __global__ void name(int* runs, unsigned microseconds) { \
    kit::pause(microseconds);                                         \
    atomicAdd(runs, 1);                                               \
  }                                                                   \
  KIT_EXPORT(name)

PAUSING(first);
PAUSING(left);
PAUSING(right);
PAUSING(last);
