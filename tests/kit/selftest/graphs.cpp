// Graphs: captured, built by hand, read back and updated.
#include "driver.h"

using Ints = std::vector<int>;

CUfunction add;
CUstream stream;

CUgraphExec instantiate(CUgraph graph) {
  CUgraphExec executable;
  CHECK(cuGraphInstantiateWithFlags(&executable, graph, 0));
  return executable;
}

Ints run(CUgraphExec executable, CUdeviceptr values) {
  CHECK(cuGraphLaunch(executable, stream));
  CHECK(cuStreamSynchronize(stream));
  return kit::download<int>(values, 2);
}

void order(CUstream earlier, CUstream later) {
  CUevent event = kit::createEvent();
  CHECK(cuEventRecord(event, earlier));
  CHECK(cuStreamWaitEvent(later, event, 0));
}

// A fill, two kernels side by side, and a kernel that joins them.
CUgraph captureDiamond(CUdeviceptr values, int addend) {
  CUstream side = kit::createStream();
  CHECK(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  CHECK(cuMemsetD32Async(values, 100, 2, stream));
  order(stream, side);
  kit::launch(add, 1, 1, stream, values, addend);
  kit::launch(add, 1, 1, side, values + 4, 2 * addend);
  order(side, stream);
  int status;
  const CUgraphNode* dependencies;
  size_t count;
  CHECK(cuStreamGetCaptureInfo_v3(stream, &status, nullptr, nullptr, &dependencies, nullptr,
                                  &count));
  EXPECT(status == CU_STREAM_CAPTURE_STATUS_ACTIVE && count == 2);
  kit::launch(add, 1, 2, stream, values, 10);
  CUgraph graph;
  CHECK(cuStreamEndCapture(stream, &graph));
  return graph;
}

void aCapturedGraphIsReadAndUpdated() {
  CUdeviceptr values = kit::upload(Ints{0, 0});
  CUgraph graph = captureDiamond(values, 1), empty;
  EXPECT(kit::download<int>(values, 2) == (Ints{0, 0}));
  CUgraphNode nodes[8];
  size_t nodeCount = 8, edgeCount;
  CHECK(cuGraphGetNodes(graph, nodes, &nodeCount));
  CHECK(cuGraphGetEdges_v2(graph, nullptr, nullptr, nullptr, &edgeCount));
  EXPECT(nodeCount == 4 && edgeCount == 4);
  CUgraphExec executable = instantiate(graph);
  EXPECT(run(executable, values) == (Ints{111, 112}));

  CUDA_KERNEL_NODE_PARAMS last;
  CHECK(cuGraphKernelNodeGetParams_v2(nodes[3], &last));
  EXPECT(last.func == add && last.blockDimX == 2 && *static_cast<int*>(last.kernelParams[1]) == 10);
  last.blockDimX = 1;
  CHECK(cuGraphExecKernelNodeSetParams_v2(executable, nodes[3], &last));
  EXPECT(run(executable, values) == (Ints{111, 102}));

  CUgraphExecUpdateResultInfo update;
  CHECK(cuGraphCreate(&empty, 0));
  EXPECT_STATUS(cuGraphExecUpdate_v2(executable, empty, &update),
                CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE);
  CHECK(cuGraphExecUpdate_v2(executable, captureDiamond(values, 3), &update));
  CHECK(cuGraphNodeSetEnabled(executable, nodes[3], 0));
  CHECK(cuGraphDestroy(graph));
  EXPECT(run(executable, values) == (Ints{103, 106}));
}

void nodesRunInTheOrderOfTheirEdges(CUcontext context) {
  CUgraph graph;
  CUgraphNode allocation, copy, child, host, release;
  CHECK(cuGraphCreate(&graph, 0));
  CUDA_MEM_ALLOC_NODE_PARAMS scratch = {
      {CU_MEM_ALLOCATION_TYPE_PINNED, 0, {CU_MEM_LOCATION_TYPE_DEVICE, 0}}, nullptr, 0, 8};
  CHECK(cuGraphAddMemAllocNode(&allocation, graph, nullptr, 0, &scratch));

  CUDA_MEMCPY3D result = {}, readBack;
  result.srcMemoryType = result.dstMemoryType = CU_MEMORYTYPE_DEVICE;
  result.srcDevice = scratch.dptr;
  result.dstDevice = kit::allocate(8);
  result.WidthInBytes = 8;
  result.Height = result.Depth = 1;
  CHECK(cuGraphAddMemcpyNode(&copy, graph, &allocation, 1, &result, context));
  CHECK(cuGraphMemcpyNodeGetParams(copy, &readBack));
  EXPECT(readBack.dstDevice == result.dstDevice && readBack.WidthInBytes == 8);

  CHECK(cuGraphAddChildGraphNode(&child, graph, &allocation, 1, captureDiamond(scratch.dptr, 1)));
  CHECK(cuGraphAddDependencies(graph, &child, &copy, 1));
  int calls = 0;
  const CUDA_HOST_NODE_PARAMS count = {[](void* calls) { ++*static_cast<int*>(calls); }, &calls};
  CHECK(cuGraphAddHostNode(&host, graph, &copy, 1, &count));
  CHECK(cuGraphAddMemFreeNode(&release, graph, &host, 1, scratch.dptr));
  EXPECT(run(instantiate(graph), result.dstDevice) == (Ints{111, 112}) && calls == 1);
}

void misuseRuinsACapture() {
  CUgraph graph;
  CHECK(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
  EXPECT_STATUS(cuStreamSynchronize(stream), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  EXPECT_STATUS(cuStreamEndCapture(stream, &graph), CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);

  CUstream side = kit::createStream();
  CHECK(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
  order(stream, side);
  kit::launch(add, 1, 1, side, kit::allocate(4), 1);
  EXPECT_STATUS(cuStreamEndCapture(stream, &graph), CUDA_ERROR_STREAM_CAPTURE_UNJOINED);
  CHECK(cuStreamSynchronize(side));
}

int main(int, char** argv) {
  CUcontext context = kit::start();
  add = kit::function(kit::loadKernels(argv), "add");
  stream = kit::createStream();
  aCapturedGraphIsReadAndUpdated();
  nodesRunInTheOrderOfTheirEdges(context);
  misuseRuinsACapture();
}
