// hidden_segment KERNELS whole|embedded|tested DEVICE: uses a segment that no recorded call made,
// and declares it in a sidecar.
#include "driver.h"
#include "gtrace_regions.h"

struct Addition {
  int addend;
  CUdeviceptr values;
};

int main(int, char** argv) {
  static gtrace_regions regions = GTRACE_REGIONS_INIT("hidden");
  const int device = std::atoi(argv[3]);
  const size_t bytes = 32 << 20;
  kit::start(device);
  CUdeviceptr segment = kit::allocateAroundHooks(bytes);
  gtrace_regions_add(&regions, GTRACE_SEGMENT, device, reinterpret_cast<void*>(segment), bytes);

  kit::start(0);
  // A device of 64 MiB has no room for both this and the segment.
  kit::allocate(48 << 20);
  CUmodule module = kit::loadKernels(argv);
  CUdeviceptr inside = segment + 256;
  if (std::strcmp(argv[2], "tested") == 0) {
    CUdeviceptr answer = kit::allocate(4);
    kit::launch(kit::function(module, "store_is_null"), 1, 1, nullptr, answer, inside);
    return kit::download<int>(answer, 1)[0];
  }
  if (std::strcmp(argv[2], "whole") == 0) {
    kit::launch(kit::function(module, "add"), 1, 8, nullptr, inside, 42);
  } else {
    kit::launch(kit::function(module, "add_embedded"), 1, 8, nullptr, Addition{42, inside});
  }
  EXPECT(kit::download<int>(inside, 8)[7] == 42);
}
