// What the stand-in for NCCL exports. The signatures are those of the real library.
#pragma once

#include <atomic>

#include "api_calls.h"

constexpr int RANKS = 3, INVALID_ARGUMENT = 4, IN_PROGRESS = 7;
constexpr int HALF = 6, WORD = 3, DOUBLE = 8;

struct Communicator {
  int rank;
  CUfunction kernel;
  // Otherwise a thread of the library's launches, some time after the call.
  bool blocks = true;
  // How long its kernels wait for the peers.
  unsigned microseconds = 2000;
  std::atomic<int> state{0};
};

extern "C" {
using Comm = Communicator*;
using Buffer = CUdeviceptr;
int ncclAllReduce(Buffer from, Buffer to, size_t count, int type, int op, Comm, CUstream);
int ncclAllReduceConfig(Buffer from, Buffer to, size_t count, int type, int op, Comm, CUstream,
                        const unsigned* settings);
int ncclBroadcast(Buffer from, Buffer to, size_t count, int type, int root, Comm, CUstream);
int ncclBcast(Buffer both, size_t count, int type, int root, Comm, CUstream);
int ncclReduce(Buffer from, Buffer to, size_t count, int type, int op, int root, Comm, CUstream);
int ncclAllGather(Buffer from, Buffer to, size_t count, int type, Comm, CUstream);
int ncclReduceScatter(Buffer from, Buffer to, size_t count, int type, int op, Comm, CUstream);
int ncclAlltoAll(Buffer from, Buffer to, size_t count, int type, Comm, CUstream);
int ncclGather(Buffer from, Buffer to, size_t count, int type, int root, Comm, CUstream);
int ncclScatter(Buffer from, Buffer to, size_t count, int type, int root, Comm, CUstream);
int ncclSend(Buffer from, size_t count, int type, int peer, Comm, CUstream);
int ncclRecv(Buffer to, size_t count, int type, int peer, Comm, CUstream);
int ncclWaitSignal(int count, void* signals, Comm, CUstream);
int ncclGroupStart();
int ncclGroupEnd();
int ncclCommGetAsyncError(Comm, int* state);
}
