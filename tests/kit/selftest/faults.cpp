// Goes wrong in the way that argv[2] names, and prints what later calls return.
#include <signal.h>
#include <unistd.h>

#include <string>

#include "driver.h"

int main(int, char** argv) {
  const std::string mode = argv[2];
  if (mode == "handled-host-crash") signal(SIGSEGV, [](int) { _exit(42); });
  kit::start();
  CUmodule module = kit::loadKernels(argv);
  CUfunction add = kit::function(module, "add"), demand = kit::function(module, "demand");
  const size_t page = 2 << 20;
  CUdeviceptr block = kit::allocate(page);

  // A fault must end waits for other streams, and a kernel must not keep the process alive.
  kit::launch(kit::function(module, "hang"), 1, 1, kit::createStream());
  if (mode == "hang") return 0;

  if (mode == "overrun") {
    kit::launch(add, 1, 2, nullptr, block + page - 4, 1);
  } else if (mode == "assertion") {
    kit::launch(demand, 1, 1, nullptr, block, 0);
  } else if (mode == "alignment") {
    kit::launch(demand, 1, 1, nullptr, block + 4, 1);
  } else if (mode == "no-access") {
    const CUmemAllocationProp properties = {CU_MEM_ALLOCATION_TYPE_PINNED, 0,
                                            {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
    CUmemGenericAllocationHandle memory;
    CHECK(cuMemAddressReserve(&block, page, 0, 0, 0));
    CHECK(cuMemCreate(&memory, page, &properties, 0));
    CHECK(cuMemMap(block, page, 0, memory, 0));
    kit::launch(add, 1, 1, nullptr, block, 1);
  } else {
    *reinterpret_cast<volatile int*>(block + page) = 1;
  }
  const CUresult synchronized = cuCtxSynchronize();
  std::printf("%d %d\n", synchronized, cuMemAlloc_v2(&block, 4));
}
