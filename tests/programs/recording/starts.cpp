// starts exec|spawn: uses the GPU, and then starts itself again.
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "mark.h"

int main(int argc, char** argv) {
  mark(argc == 1 ? 2 : 1);
  if (argc == 1) return 0;
  char* again[] = {argv[0], nullptr};
  if (std::strcmp(argv[1], "exec") == 0) return execv(argv[0], again);
  pid_t child;
  int status;
  EXPECT(posix_spawn(&child, argv[0], nullptr, nullptr, again, environ) == 0);
  EXPECT(waitpid(child, &status, 0) == child && status == 0);
  mark(3);
}
