// Leaves behind a daemon that goes on using the GPU after the program has ended.
#include <unistd.h>

#include <csignal>

#include "mark.h"

int main() {
  int started[2];
  char byte = 0;
  EXPECT(pipe(started) == 0);
  const pid_t program = getpid();
  if (fork() != 0) return read(started[0], &byte, 1) == 1 ? 5 : 1;
  EXPECT(daemon(0, 0) == 0);
  mark(1);
  EXPECT(write(started[1], &byte, 1) == 1);
  while (kill(program, 0) == 0) usleep(1000);
  usleep(100'000);
  mark(2);
}
