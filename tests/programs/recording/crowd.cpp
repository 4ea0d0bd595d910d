// crowd PROCESSES THREADS CALLS [PAUSE_US]: each thread of each process makes numbered fills, and
// rests after every thousand.
#include <sys/wait.h>
#include <unistd.h>

#include <thread>

#include "driver.h"

void runThreads(int count, int calls, int pause) {
  CUcontext context = kit::start();
  CUdeviceptr words = kit::allocate(4 * count);
  std::vector<std::thread> threads;
  for (int index = 0; index < count; index++) {
    threads.emplace_back([=] {
      CHECK(cuCtxSetCurrent(context));
      CUstream stream = kit::createStream();
      for (int call = 0; call < calls; call++) {
        CHECK(cuMemsetD32Async(words + 4 * index, call, 1, stream));
        if (call % 1000 != 999) continue;
        CHECK(cuStreamSynchronize(stream));
        if (pause > 0) usleep(pause);
      }
      CHECK(cuStreamSynchronize(stream));
    });
  }
  for (std::thread& thread : threads) thread.join();
}

int main(int argc, char** argv) {
  for (int left = std::atoi(argv[1]); left > 0; left--) {
    if (fork() != 0) continue;
    runThreads(std::atoi(argv[2]), std::atoi(argv[3]), argc > 4 ? std::atoi(argv[4]) : 0);
    return 0;
  }
  for (int status; wait(&status) > 0;) EXPECT(status == 0);
}
