// Two processes, ranks 0 and 1, that synchronise through each other's device memory.
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstddef>
#include <functional>

#include "../driver/common.h"
#include "peers.h"

unsigned rank;
int peerSocket;

template <typename T>
T swapWithPeer(T value) {
  EXPECT(write(peerSocket, &value, sizeof value) == sizeof value);
  EXPECT(read(peerSocket, &value, sizeof value) == sizeof value);
  return value;
}

Peers openMailboxes() {
  CUdeviceptr own = kit::upload(std::vector<unsigned>(sizeof(Mailbox) / sizeof(unsigned))), other;
  CUipcMemHandle handle;
  CHECK(cuCtxSynchronize());
  CHECK(cuIpcGetMemHandle(&handle, own));
  CHECK(cuIpcOpenMemHandle_v2(&other, swapWithPeer(handle), CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
  return {reinterpret_cast<Mailbox*>(own), reinterpret_cast<Mailbox*>(other)};
}

// Three rounds of an all-reduce between two ordinary kernels.
template <typename Argument>
void rounds(const char* name, Argument peers, bool isGraph = false) {
  CUfunction allReduce = kernel(name);
  CUstream stream = kit::createStream();
  CUdeviceptr values = buffer(1), sums = buffer(0);
  std::function<void()> round = [&] {
    step(stream, values, rank);
    kit::launch(allReduce, 1, 1, stream, peers, values, sums);
    add(stream, values, sums);
  };
  if (isGraph) {
    round = [&, graph = instantiate(capture(stream, round))] { CHECK(cuGraphLaunch(graph, stream)); };
  }
  for (auto expected : {std::vector{10u, 11u}, {94u, 98u}, {859u, 872u}}) {
    round();
    finish(stream);
    EXPECT(holds(values, expected[rank]));
  }
  swapWithPeer(0);
}

// After any number of launches, rank 0 is one further on than rank 1.
void skewed() {
  if (rank == 1) step(nullptr, buffer(0), 1);
  rounds("allReduce", openMailboxes());
}

CUdeviceptr uploadedTable() { return kit::upload<Peers>({openMailboxes()}); }

void copiedTable() {
  CUdeviceptr table = kit::allocate(sizeof(Peers));
  CHECK(cuMemcpyDtoD_v2(table, uploadedTable(), sizeof(Peers)));
  rounds("allReduceByTable", table);
}

void storedTable() {
  CUdeviceptr table = kit::allocate(sizeof(Peers));
  kit::launch(kernel("storePeers"), 1, 1, nullptr, table, openMailboxes());
  rounds("allReduceByTable", table);
}

// The hosts do the waiting: each fills the other's mailbox, and polls its own.
void polls() {
  auto [own, other] = openMailboxes();
  const size_t values = offsetof(Mailbox, values);
  CUdeviceptr received = buffer(0), sent = buffer(5 + rank);
  CHECK(cuMemcpyDtoD_v2(onDevice(other) + values, sent, BYTES));
  CHECK(cuMemsetD32_v2(onDevice(other), 1, 1));
  for (int tries = 0; !kit::download<unsigned>(onDevice(own), 1)[0]; usleep(1000)) {
    EXPECT(tries++ < 60'000);
  }
  CHECK(cuMemcpyDtoD_v2(received, onDevice(own) + values, BYTES));
  step(nullptr, received, 1);
  EXPECT(holds(received, 19 - 3 * rank));
  swapWithPeer(0);
}

int main(int, char** argv) {
  int sockets[2], childStatus = 0;
  EXPECT(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) == 0);
  rank = fork() == 0;
  peerSocket = sockets[rank];
  close(sockets[1 - rank]);
  setenv("RANK", rank ? "1" : "0", 1);
  int status = runMode(argv, {{"arguments", [] { rounds("allReduce", openMailboxes()); }},
                              {"graph", [] { rounds("allReduce", openMailboxes(), true); }},
                              {"table", [] { rounds("allReduceByTable", uploadedTable()); }},
                              {"copied-table", copiedTable},
                              {"stored-table", storedTable},
                              {"skewed", skewed},
                              {"polls", polls}});
  if (rank == 0) wait(&childStatus);
  return status || childStatus;
}
