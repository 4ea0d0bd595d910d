// An upload, a launch, a fill, a refused call and a readback. Prints its buffer's address.
#include "driver.h"

int main(int, char** argv) {
  kit::start();
  std::vector<int> numbers(1024);
  for (int index = 0; index < 1024; index++) numbers[index] = index;
  CUdeviceptr values = kit::upload(numbers);
  CUfunction add = kit::function(kit::loadKernels(argv), "add");
  kit::launch(add, 4, 256, nullptr, values, -40);
  CHECK(cuMemsetD16_v2(values, 0xbeef, 2));
  CUdeviceptr refused;
  EXPECT(cuMemAlloc_v2(&refused, size_t{1} << 50) != CUDA_SUCCESS);
  EXPECT(kit::download<int>(values, 1024)[1] == -39);
  std::printf("0x%llx\n", static_cast<unsigned long long>(values));
}
