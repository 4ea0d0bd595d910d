// Closes every descriptor and opens others under the same numbers, which must stay its own.
#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "mark.h"

int main() {
  mark(1);
  for (int file = 3; file < 1024; file++) close(file);
  for (int file = 3; file < 64; file++) EXPECT(open("/dev/null", O_RDONLY) == file);
  // Time for the recorder to see the hang-up.
  usleep(200'000);
  if (fork() == 0) {
    for (int file = 3; file < 64; file++) EXPECT(fcntl(file, F_GETFD) == 0);
    _exit(0);
  }
  int status;
  EXPECT(wait(&status) > 0 && status == 0);
  mark(2);
}
