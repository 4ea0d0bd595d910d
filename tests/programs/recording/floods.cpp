// floods COUNT_FILE THREADS CALLS [close|stay]: after a line on stdin, each thread makes numbered
// calls. It can close its descriptors first, or stay until stdin ends.
#include <string>
#include <thread>

#include "shared_count.h"

int main(int argc, char** argv) {
  auto& returned = sharedCount(argv[1]);
  CUcontext context = kit::start();
  CUdeviceptr words = kit::allocate(4096);
  std::puts("ready");
  std::fflush(stdout);
  std::getchar();
  const std::string mode = argc > 4 ? argv[4] : "";
  for (int file = 3; mode == "close" && file < 1024; file++) close(file);

  std::vector<std::thread> threads;
  for (int index = 0; index < std::atoi(argv[2]); index++) {
    threads.emplace_back([&, index] {
      CHECK(cuCtxSetCurrent(context));
      CUstream stream = kit::createStream();
      for (int call = 0; call < std::atoi(argv[3]); call++, returned++) {
        CHECK(cuMemsetD32Async(words + 4 * index, call, 1, stream));
      }
      CHECK(cuStreamSynchronize(stream));
    });
  }
  for (std::thread& thread : threads) thread.join();
  std::puts("done");
  std::fflush(stdout);
  if (mode == "stay") std::getchar();
}
