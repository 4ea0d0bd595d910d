// An NVTX tool of the user's own, which prints the ranges that are pushed.
#include <cstdio>

#include "nvtx_client.h"

static int push(const char* name) {
  std::printf("the other tool saw %s\n", name);
  return 0;
}

extern "C" int InitializeInjectionNvtx2(decltype(nvtx::getTable) getTable) {
  void*** slots;
  unsigned count;
  getTable(1)->getSlots(nvtx::CORE, &slots, &count);
  *slots[9] = reinterpret_cast<void*>(push);
  return 1;
}
