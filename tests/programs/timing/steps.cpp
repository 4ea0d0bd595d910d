// Steps with streams, waits, a graph, ranges and a second thread. Arguments: KERNELS STEPS
#include <string>
#include <thread>

#include "../annotations/nvtx_client.h"
#include "driver.h"

namespace {

constexpr int STEPS_BETWEEN_WAITS = 100;
constexpr size_t BUFFER_BYTES = 4096;
CUmodule module;
CUdeviceptr runs;

void run(const char* name, CUstream stream) {
  kit::launch(kit::function(module, name), 1, 1, stream, runs, 0u);
}

void follow(CUstream waiting, CUstream awaited) {
  CUevent event = kit::createEvent();
  CHECK(cuEventRecord(event, awaited));
  CHECK(cuStreamWaitEvent(waiting, event, 0));
  CHECK(cuEventDestroy_v2(event));
}

CUgraphExec branches(CUstream one, CUstream two) {
  CUgraph graph;
  CUgraphExec executable;
  CHECK(cuStreamBeginCapture_v2(one, 0));
  follow(two, one);
  run("left", one);
  run("right", two);
  follow(one, two);
  CHECK(cuStreamEndCapture(one, &graph));
  CHECK(cuGraphInstantiateWithFlags(&executable, graph, 0));
  return executable;
}

void fill(CUcontext context, int steps) {
  CHECK(cuCtxSetCurrent(context));
  CUstream stream = kit::createStream();
  const CUdeviceptr buffer = kit::allocate(BUFFER_BYTES);
  for (int step = 0; step < steps; step++) {
    CHECK(cuMemsetD8Async(buffer, 0, 1 + step % BUFFER_BYTES, stream));
    if (step % STEPS_BETWEEN_WAITS == 0) CHECK(cuStreamSynchronize(stream));
  }
}

}  // namespace

int main(int, char** argv) {
  CUcontext context = kit::start();
  EXPECT(nvtx::attach());
  module = kit::loadKernels(argv);
  runs = kit::upload<int>({0});
  const int steps = std::atoi(argv[2]);
  CUstream one = kit::createStream(), two = kit::createStream();
  CUgraphExec graph = branches(one, two);
  const uint64_t whole = nvtx::start("whole");
  std::thread filler(fill, context, steps);
  for (int step = 0; step < steps; step++) {
    nvtx::push(("step " + std::to_string(step)).c_str());
    CHECK(cuGraphLaunch(graph, one));
    follow(two, one);
    run("last", two);
    nvtx::pop();
    if (step % STEPS_BETWEEN_WAITS == 0) CHECK(cuCtxSynchronize());
  }
  filler.join();
  nvtx::end(whole);
  CHECK(cuCtxSynchronize());

  // Two windows, for --profiler-api. All that the second one waits for is in the first.
  CHECK(cuProfilerStart());
  run("first", one);
  CHECK(cuProfilerStop());
  CHECK(cuProfilerStart());
  follow(two, one);
  run("last", two);
  CHECK(cuProfilerStop());
}
