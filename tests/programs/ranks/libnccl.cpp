// Stands in for NCCL, with no peers. What its kernel delivers differs in every run, so a replay
// matches only if it has the recorded results.
#include <unistd.h>

#include <thread>
#include <utility>

#include "driver.h"
#include "nccl.h"

namespace {

struct Operation {
  Buffer target;
  size_t bytes;
  Comm comm;
  CUstream stream;
};

int depth;
std::vector<Operation> group;

void launch(CUcontext context, std::vector<Operation> operations) {
  CHECK(cuCtxSetCurrent(context));
  for (auto [target, bytes, comm, stream] : operations) {
    kit::launch(comm->kernel, 1, 1, stream, target, bytes, comm->microseconds);
  }
}

int flush() {
  if (depth > 0 || group.empty()) return 0;
  CUcontext context;
  CHECK(cuCtxGetCurrent(&context));
  Comm comm = group[0].comm;
  if (comm->blocks) return launch(context, std::exchange(group, {})), 0;
  comm->state = IN_PROGRESS;
  std::thread([=, operations = std::exchange(group, {})] {
    usleep(20'000);
    launch(context, operations);
    comm->state = 0;
  }).detach();
  return IN_PROGRESS;
}

int deliver(Buffer target, size_t count, int type, Comm comm, CUstream stream) {
  const int bytes = type == HALF ? 2 : type == WORD ? 4 : 8;
  if (!comm) return INVALID_ARGUMENT;
  group.push_back({target, count * bytes, comm, stream});
  return flush();
}

}  // namespace

int ncclAllReduce(Buffer, Buffer to, size_t count, int type, int, Comm comm, CUstream stream) {
  return deliver(to, count, type, comm, stream);
}
int ncclAllReduceConfig(Buffer, Buffer to, size_t count, int type, int, Comm comm, CUstream stream,
                        const unsigned* settings) {
  EXPECT(*settings == comm->microseconds);
  return deliver(to, count, type, comm, stream);
}
int ncclBroadcast(Buffer from, Buffer to, size_t count, int type, int root, Comm comm,
                  CUstream stream) {
  return deliver(to, from == to && root == comm->rank ? 0 : count, type, comm, stream);
}
int ncclBcast(Buffer both, size_t count, int type, int root, Comm comm, CUstream stream) {
  return ncclBroadcast(both, both, count, type, root, comm, stream);
}
int ncclReduce(Buffer, Buffer to, size_t count, int type, int, int root, Comm comm,
               CUstream stream) {
  return deliver(to, root == comm->rank ? count : 0, type, comm, stream);
}
int ncclAllGather(Buffer, Buffer to, size_t count, int type, Comm comm, CUstream stream) {
  return deliver(to, RANKS * count, type, comm, stream);
}
int ncclReduceScatter(Buffer, Buffer to, size_t count, int type, int, Comm comm, CUstream stream) {
  return deliver(to, count, type, comm, stream);
}
int ncclAlltoAll(Buffer, Buffer to, size_t count, int type, Comm comm, CUstream stream) {
  return deliver(to, RANKS * count, type, comm, stream);
}
int ncclGather(Buffer, Buffer to, size_t count, int type, int root, Comm comm, CUstream stream) {
  return deliver(to, root == comm->rank ? RANKS * count : 0, type, comm, stream);
}
int ncclScatter(Buffer, Buffer to, size_t count, int type, int, Comm comm, CUstream stream) {
  return deliver(to, count, type, comm, stream);
}
int ncclSend(Buffer, size_t, int type, int, Comm comm, CUstream stream) {
  return deliver(0, 0, type, comm, stream);
}
int ncclRecv(Buffer to, size_t count, int type, int, Comm comm, CUstream stream) {
  return deliver(to, count, type, comm, stream);
}
int ncclWaitSignal(int, void*, Comm, CUstream) { return 0; }
int ncclGroupStart() { return depth++, 0; }
int ncclGroupEnd() { return depth--, flush(); }
int ncclCommGetAsyncError(Comm comm, int* state) { return *state = comm->state, 0; }
extern "C" int ncclCommCount(Comm comm, int* count) {
  if (!comm || comm->state == IN_PROGRESS) return INVALID_ARGUMENT;
  return *count = RANKS, 0;
}
extern "C" int ncclCommUserRank(Comm comm, int* rank) { return *rank = comm->rank, 0; }
