// Work whose lengths and order are known. Arguments: KERNELS SCENARIO
#include <unistd.h>

#include <map>
#include <string>

#include "../annotations/nvtx_client.h"
#include "driver.h"

namespace {

constexpr unsigned MILLISECOND = 1000;
CUmodule module;
CUdeviceptr runs;

void run(const char* name, CUstream stream, unsigned microseconds = 0) {
  kit::launch(kit::function(module, name), 1, 1, stream, runs, microseconds);
}

void expectRuns(int count) {
  CHECK(cuCtxSynchronize());
  EXPECT(kit::download<int>(runs, 1)[0] == count);
}

void follow(CUstream waiting, CUstream awaited) {
  CUevent event = kit::createEvent();
  CHECK(cuEventRecord(event, awaited));
  CHECK(cuStreamWaitEvent(waiting, event, 0));
}

void streams() {
  EXPECT(nvtx::attach());
  CUstream one = kit::createStream(), two = kit::createStream();
  CUevent event = kit::createEvent();
  nvtx::push("<b>step</b>");
  for (int count = 0; count < 5; count++) nvtx::push("pause"), usleep(300), nvtx::pop();
  run("first", one, 4 * MILLISECOND);
  CHECK(cuEventRecord(event, one));
  CHECK(cuStreamWaitEvent(two, event, 0));
  run("left", one, MILLISECOND);
  CHECK(cuEventRecord(event, one));
  run("right", two, 2 * MILLISECOND);
  nvtx::pop();

  // The successor has never been recorded, whatever its handle.
  CHECK(cuEventDestroy_v2(event));
  CHECK(cuStreamWaitEvent(two, kit::createEvent(), 0));
  run("last", two);
  CUdeviceptr source = kit::allocate(1 << 20), target = kit::allocate(1 << 20);
  CHECK(cuMemsetD8Async(source, 1, 1 << 20, two));
  CHECK(cuMemcpyDtoDAsync_v2(target, source, 1 << 20, two));
  expectRuns(4);
}

// first, then left beside right, then a fill, then last.
CUgraph diamond(CUstream stream, unsigned rightMicroseconds) {
  static CUdeviceptr filled = kit::allocate(256);
  CUstream side = kit::createStream();
  CUgraph graph;
  CHECK(cuStreamBeginCapture_v2(stream, 0));
  run("first", stream, MILLISECOND);
  follow(side, stream);
  run("left", stream, 2 * MILLISECOND);
  run("right", side, rightMicroseconds);
  follow(stream, side);
  CHECK(cuMemsetD8Async(filled, 0, 256, stream));
  run("last", stream);
  CHECK(cuStreamEndCapture(stream, &graph));
  return graph;
}

CUgraphExec instantiate(CUgraph graph) {
  CUgraphExec executable;
  CHECK(cuGraphInstantiateWithFlags(&executable, graph, 0));
  return executable;
}

// Three runs with no wait between them, and two more after an update.
void graphs() {
  CUstream stream = kit::createStream();
  CUgraphExec executable = instantiate(diamond(stream, 3 * MILLISECOND));
  for (int count = 0; count < 3; count++) CHECK(cuGraphLaunch(executable, stream));
  CUgraphExecUpdateResultInfo result;
  CHECK(cuGraphExecUpdate_v2(executable, diamond(stream, 6 * MILLISECOND), &result));
  for (int count = 0; count < 2; count++) CHECK(cuGraphLaunch(executable, stream));
  CHECK(cuGraphExecDestroy(executable));
  expectRuns(20);
}

// A graph inside a graph, and a node that is then turned off.
void nested() {
  CUstream stream = kit::createStream();
  unsigned microseconds = MILLISECOND;
  void* arguments[] = {&runs, &microseconds};
  CUDA_KERNEL_NODE_PARAMS work = {kit::function(module, "first"), 1, 1, 1, 1, 1, 1, 0, arguments};
  CUgraph graph;
  CUgraphNode child, node;
  CHECK(cuGraphCreate(&graph, 0));
  CHECK(cuGraphAddChildGraphNode(&child, graph, nullptr, 0, diamond(stream, 3 * MILLISECOND)));
  CHECK(cuGraphAddKernelNode_v2(&node, graph, &child, 1, &work));
  CUgraphExec executable = instantiate(graph);
  CHECK(cuGraphLaunch(executable, stream));
  CHECK(cuGraphNodeSetEnabled(executable, node, 0));
  CHECK(cuGraphLaunch(executable, stream));
  expectRuns(9);
}

// The work is still running when the program ends.
void leaveWork() {
  CUstream stream = kit::createStream();
  CUgraphExec executable = instantiate(diamond(stream, 3 * MILLISECOND));
  run("first", stream, 20 * MILLISECOND);
  CHECK(cuGraphLaunch(executable, stream));
}

void eightStreams() {
  CUstream all[8];
  for (CUstream& stream : all) run("first", stream = kit::createStream(), MILLISECOND);
  for (CUstream stream : all) run("last", stream);
  expectRuns(16);
}

void copies() {
  const std::vector<char> bytes(3 << 20);
  CHECK(cuMemcpyDtoDAsync_v2(kit::allocate(3 << 20), kit::upload(bytes), 3 << 20, nullptr));
}

void resets() {
  run("first", nullptr, 5 * MILLISECOND);
  CHECK(cuDevicePrimaryCtxReset_v2(0));
}

// No time can be read until all the work has been queued.
void floods() {
  constexpr int LAUNCHES = 6000;
  CUstream stream = kit::createStream();
  int* gate = kit::allocatePinned<int>(1);
  *gate = 0;
  CHECK(cuStreamWaitValue32_v2(stream, reinterpret_cast<CUdeviceptr>(gate), 1, 0));
  for (int count = 0; count < LAUNCHES; count++) run("first", stream);
  __atomic_store_n(gate, 1, __ATOMIC_SEQ_CST);
  expectRuns(LAUNCHES);
}

// Only `left` and `right` run while the profiler is on.
void windows() {
  for (const char* name : {"left", "right"}) {
    run("first", nullptr);
    CHECK(cuProfilerStart());
    run(name, nullptr, MILLISECOND);
    CHECK(cuProfilerStop());
  }
  run("last", nullptr);
  expectRuns(5);
}

// A profiler of the program's own subscribes between two runs of a graph.
void profiles() {
  CUstream stream = kit::createStream();
  CUgraphExec executable = instantiate(diamond(stream, 3 * MILLISECOND));
  CHECK(cuGraphLaunch(executable, stream));
  using Subscribe = int (*)(void**, void (*)(), void*);
  auto subscribe = reinterpret_cast<Subscribe>(dlsym(RTLD_DEFAULT, "cuptiSubscribe"));
  void* subscriber;
  EXPECT(subscribe && subscribe(&subscriber, [] {}, nullptr) == 0);
  CHECK(cuGraphLaunch(executable, stream));
  expectRuns(8);
}

}  // namespace

int main(int, char** argv) {
  const std::map<std::string, void (*)()> scenarios = {
      {"streams", streams},
      {"graphs", graphs},
      {"nested", nested},
      {"returns", leaveWork},
      {"exits", [] { leaveWork(), _exit(0); }},
      {"eight", eightStreams},
      {"copies", copies},
      {"resets", resets},
      {"floods", floods},
      {"windows", windows},
      {"profiles", profiles},
  };
  kit::start();
  module = kit::loadKernels(argv);
  runs = kit::upload<int>({0});
  scenarios.at(argv[2])();
}
