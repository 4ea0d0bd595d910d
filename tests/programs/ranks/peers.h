// The memory through which two processes' kernels talk.
#pragma once

constexpr unsigned WORDS = 64;

struct Mailbox {
  volatile unsigned peerRuns, runs, values[2][WORDS];
};

struct Peers {
  Mailbox *own, *other;
};
