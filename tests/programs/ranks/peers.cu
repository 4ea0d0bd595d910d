#include "../driver/kernels.cu"
#include "peers.h"

// Sums the two processes' values. It waits for the peer, for ten seconds at most.
__device__ void exchange(Peers peers, const unsigned* values, unsigned* sums) {
  const unsigned run = peers.own->runs = peers.own->runs + 1;
  for (unsigned i = 0; i < WORDS; i++) peers.own->values[run % 2][i] = values[i];
#ifdef __CUDACC__
  __threadfence_system();
#endif
  peers.other->peerRuns = run;
  for (int tries = 0; tries < 100'000 && peers.own->peerRuns < run; tries++) kit::sleep(100);
  for (unsigned i = 0; i < WORDS; i++) sums[i] = values[i] + peers.other->values[run % 2][i];
}

extern "C" __global__ void allReduce(Peers peers, const unsigned* values, unsigned* sums) {
  exchange(peers, values, sums);
}
KIT_EXPORT(allReduce);

extern "C" __global__ void allReduceByTable(Peers* table, const unsigned* values, unsigned* sums) {
  exchange(*table, values, sums);
}
KIT_EXPORT(allReduceByTable);

extern "C" __global__ void storePeers(Peers* table, Peers peers) { *table = peers; }
KIT_EXPORT(storePeers);
