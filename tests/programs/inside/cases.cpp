// Usage: PROGRAM KERNELS NAME [NUMBER].
#include <string>

#include "../pool.h"

using namespace kit;

int main(int argc, char** argv) {
  start();
  const CUmodule module = loadKernels(argv);
  const std::string name = argv[2];
  const long number = argc > 3 ? std::atol(argv[3]) : 0;
  Pool pool;

  if (name == "look_up" || name == "short_result" || name == "freed") {
    const CUdeviceptr table = pool.takeTensor("float32", 4, {10, 8});
    const CUdeviceptr ids = pool.takeTensor("int64", 8, {4});
    const CUdeviceptr result = pool.takeTensor("float32", 4, {name == "short_result" ? 3u : 4u, 8});
    const long values[] = {0, 1, number, 3};
    CHECK(cuMemcpyHtoD_v2(ids, values, sizeof values));
    if (name == "freed") pool.give(table);
    launch(function(module, "look_up"), 4, 8, nullptr, table, ids, result, 0.5f);
  } else if (name == "follow" || name == "follow_within") {
    const CUdeviceptr pointers = pool.take(8), target = pool.takeTensor("float32", 4, {7});
    CHECK(cuMemcpyHtoD_v2(pointers, &target, sizeof target));
    launch(function(module, "follow"), 1, name == "follow" ? 8 : 7, nullptr, pointers);
  } else {
    const CUdeviceptr none = pool.take(4), mistake = pool.take(4);
    for (int step = 0; step < 20; step++) {
      launch(function(module, "choose"), 1, 1, nullptr, mistake, int(number));
      launch(function(module, "reduce"), 1, 32, nullptr, none);
      launch(function(module, argv[2]), 1, 64, nullptr, mistake);  // second shape
      launch(function(module, "choose"), 1, 1, nullptr, mistake, 0);
    }
  }
  return cuCtxSynchronize() ? 1 : 0;
}
