// dies COUNT_FILE HOW: ends abruptly while another thread is making calls and counting them.
#include <sys/resource.h>

#include <csignal>
#include <thread>

#include "shared_count.h"

int main(int, char** argv) {
  const rlimit noCore = {0, 0};
  setrlimit(RLIMIT_CORE, &noCore);
  auto& returned = sharedCount(argv[1]);
  std::thread([&] {
    kit::start();
    for (CUdeviceptr word = kit::allocate(4);; returned++) CHECK(cuMemsetD32_v2(word, returned, 1));
  }).detach();
  while (returned < 2000) std::this_thread::yield();
  if (std::strcmp(argv[2], "kill") == 0) raise(SIGKILL);
  if (std::strcmp(argv[2], "segfault") == 0) *static_cast<volatile int*>(nullptr) = 1;
  if (std::strcmp(argv[2], "abort") == 0) std::abort();
  _exit(7);
}
