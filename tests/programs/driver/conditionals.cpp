// Conditional graph nodes.
#include "api_cuda_only.h"
#include "common.h"

namespace {

// Adds work to a graph or a body, each piece after the last.
struct Builder {
  CUgraph graph;
  CUgraphNode last = nullptr;

  template <typename... Arguments>
  CUgraphNode launch(const char* name, unsigned threads, Arguments... arguments) {
    void* pointers[] = {&arguments...};
    CUDA_KERNEL_NODE_PARAMS node = {kernel(name), 1, 1, 1, threads, 1, 1, 0, pointers};
    CUgraphNode before = last;
    CHECK(cuGraphAddKernelNode_v2(&last, graph, before ? &before : nullptr, !!before, &node));
    return last;
  }

  CUgraphNode step(CUdeviceptr values, unsigned addend) {
    return launch("step", COUNT, values, addend);
  }

  // A negative value is no default.
  CUgraphConditionalHandle condition(int initial = -1) {
    CUgraphConditionalHandle handle;
    const unsigned flags = initial < 0 ? 0 : CU_GRAPH_COND_ASSIGN_DEFAULT;
    CHECK(cuGraphConditionalHandleCreate(&handle, graph, context, std::max(initial, 0), flags));
    return handle;
  }

  std::vector<Builder> branch(int type, CUgraphConditionalHandle handle, unsigned count = 1) {
    CUDA_CONDITIONAL_NODE_PARAMS request = {handle, type, count, nullptr, context};
    CUgraphNodeParams node = kit::nodeOf(CU_GRAPH_NODE_TYPE_CONDITIONAL, request);
    CUgraphNode before = last;
    CHECK(cuGraphAddNode_v2(&last, graph, before ? &before : nullptr, nullptr, !!before, &node));
    std::memcpy(&request, node.reserved1, sizeof request);
    std::vector<Builder> bodies;
    for (unsigned at = 0; at < count; at++) bodies.push_back({request.phGraph_out[at]});
    return bodies;
  }
};

Builder newGraph() {
  CUgraph graph;
  CHECK(cuGraphCreate(&graph, 0));
  return {graph};
}

void runWith(CUgraphExec graph, CUdeviceptr word, unsigned value) {
  CHECK(cuMemsetD32_v2(word, value, 1));
  run(graph, nullptr);
}

void ifElse() {
  CUdeviceptr values = buffer(0), flag = buffer(0);
  Builder top = newGraph();
  auto condition = top.condition();
  top.launch("choose", 1, condition, flag);
  auto bodies = top.branch(CU_GRAPH_COND_TYPE_IF, condition, 2);
  CUgraphNode taken = bodies[0].step(values, 1);
  bodies[1].step(values, 2);
  top.step(values, 0);
  CUgraphExec graph = instantiate(top.graph);
  runWith(graph, flag, 7);
  EXPECT(holds(values, 3));
  runWith(graph, flag, 0);
  EXPECT(holds(values, 33));

  unsigned addend = 5;
  void* pointers[] = {&values, &addend};
  CUDA_KERNEL_NODE_PARAMS changed = {kernel("step"), 1, 1, 1, COUNT, 1, 1, 0, pointers};
  CHECK(cuGraphExecKernelNodeSetParams_v2(graph, taken, &changed));
  runWith(graph, flag, 1);
  EXPECT(holds(values, 312));
}

void switches() {
  CUdeviceptr values = buffer(0), index = buffer(0);
  Builder top = newGraph();
  auto condition = top.condition();
  top.launch("choose", 1, condition, index);
  auto bodies = top.branch(CU_GRAPH_COND_TYPE_SWITCH, condition, 3);
  bodies[0].step(values, 1);
  bodies[2].step(values, 2);
  CUgraphExec graph = instantiate(top.graph);
  for (unsigned chosen : {2, 1, 0, 9}) runWith(graph, index, chosen);
  EXPECT(holds(values, 7));
}

void exclusiveBranches() {
  CUdeviceptr values = buffer(0), index = buffer(0);
  Builder top = newGraph();
  auto first = top.condition(), second = top.condition();
  top.launch("chooseOne", 1, first, second, index);
  Builder beside = top;
  top.branch(CU_GRAPH_COND_TYPE_IF, first)[0].step(values, 1);
  beside.branch(CU_GRAPH_COND_TYPE_IF, second)[0].step(values, 2);
  CUgraphExec graph = instantiate(top.graph);
  for (unsigned chosen : {1, 0}) runWith(graph, index, chosen);
  EXPECT(holds(values, 7));
}

// The body, whose two nodes have no order, is first taken in the third launch.
void unorderedBody(bool overlaps) {
  CUdeviceptr values = buffer(0), isTaken = buffer(0);
  Builder top = newGraph();
  auto condition = top.condition();
  top.launch("choose", 1, condition, isTaken);
  Builder body = top.branch(CU_GRAPH_COND_TYPE_IF, condition)[0], beside = body;
  body.launch("step", COUNT / 2, values, 1u);
  beside.launch("step", COUNT / 2, values + (overlaps ? 0 : BYTES / 2), 2u);
  CUgraphExec graph = instantiate(top.graph);
  for (unsigned value : {0, 0, 1}) runWith(graph, isTaken, value);
}

// The inner node runs in every round but the last.
CUgraph nestedLoop(CUdeviceptr values, CUdeviceptr rounds, unsigned addend) {
  Builder top = newGraph();
  auto again = top.condition(1);
  Builder body = top.branch(CU_GRAPH_COND_TYPE_WHILE, again)[0];
  auto isEarly = body.condition();
  body.launch("countDown", 1, rounds, again);
  body.launch("choose", 1, isEarly, rounds);
  CUgraph inner = body.branch(CU_GRAPH_COND_TYPE_IF, isEarly)[0].graph;
  CUstream stream = kit::createStream();
  CHECK(cuStreamBeginCaptureToGraph(stream, inner, nullptr, nullptr, 0, 0));
  step(stream, values, addend);
  CHECK(cuStreamEndCapture(stream, &inner));
  return top.graph;
}

void nested() {
  CUdeviceptr values = buffer(0), rounds = buffer(0);
  CUgraphExec graph = instantiate(nestedLoop(values, rounds, 1));
  runWith(graph, rounds, 3);
  EXPECT(holds(values, 4));
  CUgraphExecUpdateResultInfo outcome;
  CHECK(cuGraphExecUpdate_v2(graph, nestedLoop(values, rounds, 2), &outcome));
  runWith(graph, rounds, 2);
  EXPECT(holds(values, 14));
}

// Only the last round writes past the end.
void lateOverrun() {
  CUdeviceptr log = kit::allocate(3 * sizeof(unsigned)), rounds = buffer(0);
  Builder top = newGraph();
  auto again = top.condition(1);
  Builder body = top.branch(CU_GRAPH_COND_TYPE_WHILE, again)[0];
  body.launch("markRound", 1, log, rounds);
  body.launch("countDown", 1, rounds, again);
  runWith(instantiate(top.graph), rounds, 4);
}

// Handles count from 1. With texture_kernels.cu, no kernel can set a condition.
void countLikeHandle() {
  CUdeviceptr values = buffer(0);
  Builder top = newGraph();
  auto first = top.condition(0), second = top.condition(1);
  top.branch(CU_GRAPH_COND_TYPE_IF, first)[0].step(values, 1);
  top.branch(CU_GRAPH_COND_TYPE_IF, second)[0].launch("addNumber", COUNT, values, second);
  run(instantiate(top.graph), nullptr);
  EXPECT(holds(values, second));
}

void storedHandle() {
  Builder top = newGraph();
  auto again = top.condition(1);
  top.branch(CU_GRAPH_COND_TYPE_WHILE, again)[0].launch("chooseStored", 1,
                                                        kit::upload<uint64_t>({again}));
  run(instantiate(top.graph), nullptr);
}

}  // namespace

int main(int, char** argv) {
  return runMode(argv, {{"if-else", ifElse},
                        {"switch", switches},
                        {"exclusive-branches", exclusiveBranches},
                        {"halves-in-body", [] { unorderedBody(false); }},
                        {"race-in-body", [] { unorderedBody(true); }},
                        {"nested", nested},
                        {"late-overrun", lateOverrun},
                        {"count-like-handle", countLikeHandle},
                        {"stored-handle", storedHandle}});
}
