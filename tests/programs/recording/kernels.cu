#include "kernel.h"

extern "C" __global__ void add(int* values, int addend) { values[kit::threadNumber()] += addend; }
KIT_EXPORT(add);

struct Addition {
  int addend;
  int* values;
};

extern "C" __global__ void add_embedded(Addition it) { it.values[kit::threadNumber()] += it.addend; }
KIT_EXPORT(add_embedded);

extern "C" __global__ void store_seed(uint64_t* out, uint64_t seed) { *out = seed; }
KIT_EXPORT(store_seed);

extern "C" __global__ void store_is_null(int* out, int* tested) { *out = tested == nullptr; }
KIT_EXPORT(store_is_null);
