// killed COUNT SEED: kills that many children, each at a random moment, and prints the pid of each
// with the number of its calls that had returned. The calls are numbered fills and uploads.
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <random>

#include "driver.h"

[[noreturn]] void callForEver(std::atomic<int>& returned) {
  kit::start();
  std::vector<int> words(2048);
  CUdeviceptr buffer = kit::allocate(4 * words.size());
  for (;; returned++) {
    words[0] = returned;
    if (returned % 8 == 7) CHECK(cuMemcpyHtoD_v2(buffer, words.data(), 4 * words.size()));
    else CHECK(cuMemsetD32_v2(buffer, returned, 1));
  }
}

int main(int, char** argv) {
  void* shared = mmap(nullptr, 4, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  auto& returned = *static_cast<std::atomic<int>*>(shared);
  std::mt19937 random(std::atoi(argv[2]));
  for (int left = std::atoi(argv[1]); left > 0; left--) {
    returned = 0;
    pid_t child = fork();
    if (child == 0) callForEver(returned);
    // One in four is killed while it starts, and the others however slow the machine is.
    while (left % 4 != 0 && returned == 0) usleep(100);
    usleep(random() % 3000);
    kill(child, SIGKILL);
    waitpid(child, nullptr, 0);
    std::printf("%d %d\n", child, returned.load());
    std::fflush(stdout);
  }
}
