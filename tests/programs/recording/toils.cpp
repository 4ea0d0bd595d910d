// toils KERNELS SECONDS: steps like those of a long job, in which nothing is the same twice. Prints
// its pid and its parent's when it starts, and the number of steps when it has ended.
#include <unistd.h>

#include <chrono>

#include "driver.h"

int main(int, char** argv) {
  kit::start();
  CUfunction add = kit::function(kit::loadKernels(argv), "add");
  std::printf("%d %d ready\n", getpid(), getppid());
  std::fflush(stdout);
  auto end = std::chrono::steady_clock::now() + std::chrono::seconds(std::atoi(argv[2]));
  CUstream stream = kit::createStream();
  int step = 0;
  for (; std::chrono::steady_clock::now() < end; step++) {
    CUdeviceptr values = kit::upload(std::vector<int>(1024, step));
    for (int launch = 0; launch < 100; launch++) {
      CUevent event = kit::createEvent();
      kit::launch(add, 1, 1, stream, values, 1);
      CHECK(cuEventRecord(event, stream));
      CHECK(cuEventDestroy_v2(event));
    }
    CHECK(cuStreamSynchronize(stream));
    EXPECT(kit::download<int>(values, 1024)[0] == step + 100);
    CHECK(cuMemFree_v2(values));
    usleep(5000);
  }
  std::printf("%d\n", step);
}
