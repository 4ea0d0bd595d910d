// Stands in for libc10.so. It prints the reports that reach it.
#include "c10.h"

#include <cstdio>

void c10::reportMemoryUsageToProfiler(void*, int64_t change, size_t, size_t reserved, Device device) {
  std::printf("report %ld of %zu on %d\n", change, reserved, device.type);
}
