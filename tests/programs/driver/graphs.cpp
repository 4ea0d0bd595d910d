// Graphs: built by capture and by hand, with each kind of node and each kind of update.
#include "common.h"

namespace {

struct Step {
  CUdeviceptr values;
  unsigned addend;
  void* pointers[2] = {&values, &addend};
  CUDA_KERNEL_NODE_PARAMS node = {kernel("step"), 1, 1, 1, COUNT, 1, 1, 0, pointers};
};

CUDA_MEMCPY3D copying(CUdeviceptr target, CUdeviceptr source) {
  CUDA_MEMCPY3D copy = {};
  copy.srcMemoryType = copy.dstMemoryType = CU_MEMORYTYPE_DEVICE;
  copy.srcDevice = source, copy.dstDevice = target;
  copy.WidthInBytes = BYTES, copy.Height = copy.Depth = 1;
  return copy;
}

// A graph in which each node follows the one before.
struct Chain {
  CUgraph graph;
  CUgraphNode last = nullptr;
  Chain() { CHECK(cuGraphCreate(&graph, 0)); }

  template <typename Add, typename... Rest>
  CUgraphNode then(Add add, Rest... rest) {
    CUgraphNode before = last;
    CHECK(add(&last, graph, before ? &before : nullptr, before ? 1 : 0, rest...));
    return last;
  }

  CUgraphNode thenStep(CUdeviceptr values, unsigned addend) {
    Step step{values, addend};
    return then(cuGraphAddKernelNode_v2, &step.node);
  }
};

void forks() {
  CUdeviceptr left = buffer(1), right = buffer(2);
  CUstream origin = kit::createStream(), side = kit::createStream();
  CUevent forked = kit::createEvent(), joined = kit::createEvent();
  CUgraphExec graph = instantiate(capture(origin, [&] {
    step(origin, right, 1);
    CHECK(cuEventRecord(forked, origin));
    CHECK(cuStreamWaitEvent(side, forked, 0));
    delay(side);
    step(side, right, 2);
    step(origin, left, 3);
    CHECK(cuEventRecord(joined, side));
    CHECK(cuStreamWaitEvent(origin, joined, 0));
    add(origin, left, right);
  }));
  // A graph does not overlap itself, even on two streams.
  CHECK(cuGraphLaunch(graph, origin));
  run(graph, side);
  EXPECT(holds(left, 302));
}

void updates() {
  CUdeviceptr first = buffer(0), second = buffer(7), result = buffer(0);
  auto build = [&](unsigned fill, unsigned addend, CUgraphNode* nodes) {
    Chain chain, child;
    CUDA_MEMSET_NODE_PARAMS filling = {first, 0, fill, 4, COUNT, 1};
    CUDA_MEMCPY3D copy = copying(result, first);
    child.thenStep(result, addend);
    nodes[0] = chain.then(cuGraphAddMemsetNode, &filling, context);
    nodes[1] = chain.thenStep(first, addend);
    chain.then(cuGraphAddEmptyNode);
    nodes[2] = chain.then(cuGraphAddMemcpyNode, &copy, context);
    nodes[3] = chain.then(cuGraphAddChildGraphNode, child.graph);
    return chain.graph;
  };
  CUgraphNode nodes[4], others[4];
  CUgraphExec graph = instantiate(build(1, 1, nodes));
  auto gives = [&](unsigned value) { return run(graph, nullptr), holds(result, value); };
  EXPECT(gives(13));

  CUDA_MEMSET_NODE_PARAMS filling = {first, 0, 2, 4, COUNT, 1};
  CHECK(cuGraphExecMemsetNodeSetParams(graph, nodes[0], &filling, context));
  EXPECT(gives(22));
  Step changed{first, 5};
  CHECK(cuGraphExecKernelNodeSetParams_v2(graph, nodes[1], &changed.node));
  EXPECT(gives(34));
  CUgraphNodeParams any = {};
  changed.addend = 6, any.kernel = changed.node;
  CHECK(cuGraphExecNodeSetParams(graph, nodes[1], &any));
  EXPECT(gives(37));
  CHECK(cuGraphNodeSetEnabled(graph, nodes[1], 0));
  EXPECT(gives(7));
  CHECK(cuGraphNodeSetEnabled(graph, nodes[1], 1));
  Chain child;
  child.thenStep(result, 9);
  CHECK(cuGraphExecChildGraphNodeSetParams(graph, nodes[3], child.graph));
  EXPECT(gives(45));
  CUDA_MEMCPY3D copy = copying(result, second);
  CHECK(cuGraphExecMemcpyNodeSetParams(graph, nodes[2], &copy, context));
  EXPECT(gives(30));

  CUgraphExecUpdateResultInfo outcome;
  EXPECT_STATUS(cuGraphExecUpdate_v2(graph, child.graph, &outcome),
                CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE);
  CHECK(cuGraphExecUpdate_v2(graph, build(3, 2, others), &outcome));
  EXPECT(gives(35));
  CHECK(cuGraphExecDestroy(graph));
}

void allocations() {
  CUdeviceptr total = buffer(0), temporary, kept;
  CUstream stream = kit::createStream();
  CUgraphExec producer = instantiate(capture(stream, [&] {
    CHECK(cuMemAllocAsync(&temporary, BYTES, stream));
    CHECK(cuMemAllocAsync(&kept, BYTES, stream));
    CHECK(cuMemsetD32Async(temporary, 2, COUNT, stream));
    step(stream, temporary, 1);
    CHECK(cuMemcpyDtoDAsync_v2(kept, temporary, BYTES, stream));
    CHECK(cuMemFreeAsync(temporary, stream));
  }));
  CUgraphExec consumer = nullptr;
  for (int round = 0; round < 3; round++) {
    CHECK(cuGraphLaunch(producer, stream));
    // Captured while the first round's memory is live, and rightly used with the later rounds'.
    if (!consumer) consumer = instantiate(capture(stream, [&] { add(stream, total, kept); }));
    CHECK(cuGraphLaunch(consumer, stream));
    CHECK(cuMemFreeAsync(kept, stream));
  }
  finish(stream);
  EXPECT(holds(total, 21));
}

void events() {
  CUdeviceptr values = buffer(1);
  CUstream before = kit::createStream(), own = kit::createStream(), after = kit::createStream();
  CUevent start = kit::createEvent(), end = kit::createEvent();
  Chain chain;
  CUgraphNode wait = chain.then(cuGraphAddEventWaitNode, start);
  chain.thenStep(values, 2);
  CUgraphNode record = chain.then(cuGraphAddEventRecordNode, end);
  CUgraphExec graph = instantiate(chain.graph);
  for (unsigned expected : {45u, 1233u}) {
    delay(before);
    step(before, values, 1);
    CHECK(cuEventRecord(start, before));
    CHECK(cuGraphLaunch(graph, own));
    CHECK(cuStreamWaitEvent(after, end, 0));
    step(after, values, 3);
    finish(after);
    EXPECT(holds(values, expected));
    CHECK(cuGraphExecEventWaitNodeSetEvent(graph, wait, start = kit::createEvent()));
    CHECK(cuGraphExecEventRecordNodeSetEvent(graph, record, end = kit::createEvent()));
  }
}

void pinnedCopies() {
  unsigned *input = pinned(0), *output = pinned(0);
  CUdeviceptr values = buffer(0), total = buffer(0), half = buffer(0);
  CUstream stream = kit::createStream();
  CUgraphExec graph = instantiate(capture(stream, [&] {
    CHECK(cuMemcpyHtoDAsync_v2(values, input, BYTES, stream));
    delay(stream);
    step(stream, values, 1);
    add(stream, total, values);
    CHECK(cuMemcpyDtoHAsync_v2(output, values, BYTES, stream));
  }));
  for (unsigned round = 1; round <= 3; round++) {
    set(input, round);
    CHECK(cuGraphLaunch(graph, stream));
    // Part of what the graph has yet to deliver.
    CHECK(cuMemcpyHtoDAsync_v2(half, output + 1, BYTES / 2, stream));
    finish(stream);
    EXPECT(holds(output, 3 * round + 1));
    EXPECT(kit::download<unsigned>(half, 1)[0] == 3 * round + 1);
  }
  EXPECT(holds(total, 21));
}

void hostNodes() {
  unsigned* staging = pinned(0);
  CUdeviceptr values = buffer(1), incoming = buffer(0);
  CUstream stream = kit::createStream();
  CUgraph uploading = capture(stream, [&] {
    CHECK(cuLaunchHostFunc(stream, addOne, staging));
    CHECK(cuMemcpyHtoDAsync_v2(incoming, staging, BYTES, stream));
    add(stream, values, incoming);
  });
  Chain chain;
  CUDA_HOST_NODE_PARAMS adding = {addOne, staging}, doubling = {twice, staging}, found;
  CUgraphNodeParams any = {CU_GRAPH_NODE_TYPE_HOST};
  any.host = doubling;
  CUgraphNode plain = chain.then(cuGraphAddHostNode, &adding), general, replaced;
  CHECK(cuGraphAddNode_v2(&general, chain.graph, &plain, nullptr, 1, &any));
  CHECK(cuGraphAddNode_v2(&replaced, chain.graph, &general, nullptr, 1, &any));
  any.host = adding;
  CHECK(cuGraphNodeSetParams(replaced, &any));
  chain.last = replaced;
  chain.then(cuGraphAddChildGraphNode, uploading);
  CHECK(cuGraphHostNodeGetParams(plain, &found));
  EXPECT(found.fn == addOne && found.userData == staging);

  CUgraphExec graph = instantiate(chain.graph);
  for (int round = 0; round < 2; round++) {
    CHECK(cuMemcpyDtoHAsync_v2(staging, values, BYTES, stream));
    run(graph, stream);
  }
  EXPECT(holds(values, 25));
  CHECK(cuGraphExecHostNodeSetParams(graph, plain, &doubling));
  CHECK(cuGraphExecNodeSetParams(graph, general, &any));
  run(graph, stream);
  EXPECT(holds(values, 64));
}

// A host node that changes nothing which the device uses does not keep its graph from running
// whole.
void notification() {
  CUdeviceptr values = buffer(1);
  unsigned calls[COUNT] = {};
  CUstream stream = kit::createStream();
  CUgraphExec graph = instantiate(capture(stream, [&] {
    step(stream, values, 1);
    CHECK(cuLaunchHostFunc(stream, addOne, calls));
  }));
  run(graph, stream);
  EXPECT(holds(calls, 1) && holds(values, 4));
}

void valueWrites() {
  CUdeviceptr words = buffer(0);
  CUstreamBatchMemOpParams writes[] = {
      {CU_STREAM_MEM_OP_WRITE_VALUE_32, words, 1},
      {CU_STREAM_MEM_OP_WRITE_VALUE_64, words + 8, 2 + (3ull << 32)}};
  CUDA_BATCH_MEM_OP_NODE_PARAMS batch = {context, 2, writes};
  Chain chain;
  CUgraphNode node = chain.then(cuGraphAddBatchMemOpNode, &batch);
  chain.thenStep(words, 0);
  CUgraphExec graph = instantiate(chain.graph);
  run(graph, nullptr);
  EXPECT((kit::download<unsigned>(words, 4) == std::vector<unsigned>{3, 0, 6, 9}));
  writes[0].address = words + 4, writes[0].value = 5;
  CHECK(cuGraphExecBatchMemOpNodeSetParams(graph, node, &batch));
  run(graph, nullptr);
  EXPECT((kit::download<unsigned>(words, 4) == std::vector<unsigned>{9, 15, 6, 9}));
}

void valueWait() {
  CUdeviceptr values = buffer(1), flag = buffer(0);
  CUstream waiting = kit::createStream(), writing = kit::createStream();
  CUgraphExec graph = instantiate(capture(waiting, [&] {
    CHECK(cuStreamWaitValue32_v2(waiting, flag, 1, CU_STREAM_WAIT_VALUE_EQ));
    step(waiting, values, 2);
  }));
  CHECK(cuGraphLaunch(graph, waiting));
  step(writing, values, 1);
  CHECK(cuStreamWriteValue32_v2(writing, flag, 1, 0));
  finish(waiting);
  EXPECT(holds(values, 14));
}

void clusters() {
  CUdeviceptr values = buffer(0);
  CUstream stream = kit::createStream();
  CUlaunchAttribute cluster = {CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, {{2, 1, 1}}};
  CUlaunchConfig config = {2, 1, 1, COUNT / 2, 1, 1, 0, stream, &cluster, 1};
  void* pointers[] = {&values};
  CUfunction function = kernel("addClusterSize");
  auto launch = [&] { CHECK(cuLaunchKernelEx(&config, function, pointers, nullptr)); };
  launch();
  run(instantiate(capture(stream, launch)), stream);
  EXPECT(holds(values, 4));
}

}  // namespace

int main(int, char** argv) {
  return runMode(argv, {{"forks", forks},
                        {"updates", updates},
                        {"allocations", allocations},
                        {"events", events},
                        {"pinned-copies", pinnedCopies},
                        {"host-nodes", hostNodes},
                        {"notification", notification},
                        {"value-writes", valueWrites},
                        {"value-wait", valueWait},
                        {"clusters", clusters}});
}
