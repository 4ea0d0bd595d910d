// Part of runtime.cpp: graphs. Like the real runtime, it gives no copy node's parameters back.

CUDA_KERNEL_NODE_PARAMS driver(const hipKernelNodeParams* it) {
  const auto [gx, gy, gz] = it->gridDim;
  const auto [bx, by, bz] = it->blockDim;
  return {functionOf(it->func), gx, gy, gz, bx, by, bz, it->sharedMemBytes, it->kernelParams};
}

CUDA_MEMSET_NODE_PARAMS driver(const hipMemsetParams* it) {
  return {address(it->dst), it->pitch, it->value, it->elementSize, it->width, it->height};
}

CUDA_MEMCPY3D driver(const hipMemcpy3DParms* it) {
  constexpr int any = CU_MEMORYTYPE_UNIFIED;
  return {it->srcPos.x, it->srcPos.y, it->srcPos.z, 0, any, {}, address(it->srcPtr.ptr), {}, {},
          it->srcPtr.pitch, it->srcPtr.ysize,
          it->dstPos.x, it->dstPos.y, it->dstPos.z, 0, any, {}, address(it->dstPtr.ptr), {}, {},
          it->dstPtr.pitch, it->dstPtr.ysize,
          it->extent.width, it->extent.height, it->extent.depth};
}

CUDA_MEMCPY3D rowsOf(const void* target, size_t targetPitch, const void* source, size_t sourcePitch,
                     size_t width, size_t rows) {
  hipMemcpy3DParms copy = {};
  copy.dstPtr = {as<void*>(target), targetPitch, width, rows};
  copy.srcPtr = {as<void*>(source), sourcePitch, width, rows};
  copy.extent = {width, rows, 1};
  return driver(&copy);
}

CUgraphNodeParams driver(const hipGraphNodeParams* it) {
  CUgraphNodeParams node;
  std::memcpy(&node, it, sizeof node);
  if (it->type == hipGraphNodeTypeKernel) node.kernel = driver(&it->kernel);
  return node;
}

template <typename Add, typename Work, typename... Rest>
int addNode(Add add, hipGraphNode_t* out, hipGraph_t graph, const hipGraphNode_t* after,
            size_t count, Work work, Rest... rest) {
  return add(as<CUgraphNode*>(out), driver(graph), as<const CUgraphNode*>(after), count, &work,
             rest...);
}

template <typename Set, typename Work, typename... Rest>
int setNode(Set set, hipGraphExec_t executable, hipGraphNode_t node, Work work, Rest... rest) {
  return set(driver(executable), driver(node), &work, rest...);
}

void addGraphs(LongerTable& table) {
  using Node = hipGraphNode_t;
  SAME(hipStreamBeginCapture, cuStreamBeginCapture_v2);
  SAME(hipStreamEndCapture, cuStreamEndCapture);
  SAME(hipStreamIsCapturing, cuStreamIsCapturing);
  SAME(hipStreamGetCaptureInfo_v2, cuStreamGetCaptureInfo_v2);
  SAME(hipThreadExchangeStreamCaptureMode, cuThreadExchangeStreamCaptureMode);
  SAME(hipGraphCreate, cuGraphCreate);
  SAME(hipGraphDestroy, cuGraphDestroy);
  SAME(hipGraphClone, cuGraphClone);
  SAME(hipGraphNodeFindInClone, cuGraphNodeFindInClone);
  SAME(hipGraphAddDependencies, cuGraphAddDependencies);
  SAME(hipGraphAddHostNode, cuGraphAddHostNode);
  SAME(hipGraphAddEmptyNode, cuGraphAddEmptyNode);
  SAME(hipGraphAddChildGraphNode, cuGraphAddChildGraphNode);
  SAME(hipGraphAddEventRecordNode, cuGraphAddEventRecordNode);
  SAME(hipGraphAddEventWaitNode, cuGraphAddEventWaitNode);
  SAME(hipGraphAddBatchMemOpNode, cuGraphAddBatchMemOpNode);
  SAME(hipGraphKernelNodeSetAttribute, cuGraphKernelNodeSetAttribute);
  SAME(hipGraphKernelNodeGetAttribute, cuGraphKernelNodeGetAttribute);
  SAME(hipGraphGetNodes, cuGraphGetNodes);
  SAME(hipGraphGetEdges, cuGraphGetEdges);
  SAME(hipGraphHostNodeGetParams, cuGraphHostNodeGetParams);
  SAME(hipGraphMemAllocNodeGetParams, cuGraphMemAllocNodeGetParams);
  SAME(hipGraphMemFreeNodeGetParams, cuGraphMemFreeNodeGetParams);
  SAME(hipGraphChildGraphNodeGetGraph, cuGraphChildGraphNodeGetGraph);
  SAME(hipGraphEventRecordNodeGetEvent, cuGraphEventRecordNodeGetEvent);
  SAME(hipGraphEventWaitNodeGetEvent, cuGraphEventWaitNodeGetEvent);
  SAME(hipGraphBatchMemOpNodeGetParams, cuGraphBatchMemOpNodeGetParams);
  SAME(hipGraphInstantiateWithFlags, cuGraphInstantiateWithFlags);
  SAME(hipGraphLaunch, cuGraphLaunch);
  SAME(hipGraphExecDestroy, cuGraphExecDestroy);
  SAME(hipGraphExecHostNodeSetParams, cuGraphExecHostNodeSetParams);
  SAME(hipGraphExecBatchMemOpNodeSetParams, cuGraphExecBatchMemOpNodeSetParams);
  SAME(hipGraphExecChildGraphNodeSetParams, cuGraphExecChildGraphNodeSetParams);
  SAME(hipGraphExecEventRecordNodeSetEvent, cuGraphExecEventRecordNodeSetEvent);
  SAME(hipGraphExecEventWaitNodeSetEvent, cuGraphExecEventWaitNodeSetEvent);
  SAME(hipGraphNodeSetEnabled, cuGraphNodeSetEnabled);

  SLOT(hipGraphNodeGetType) = [](Node node, hipGraphNodeType* out) {
    constexpr int cudaValuesNode = 12;
    const int status = CU(cuGraphNodeGetType)(driver(node), as<int*>(out));
    if (*out == cudaValuesNode) *out = hipGraphNodeTypeBatchMemOp;
    return status;
  };
  SLOT(hipGraphKernelNodeGetParams) = [](Node node, hipKernelNodeParams* out) {
    CUDA_KERNEL_NODE_PARAMS it = {};
    const int status = CU(cuGraphKernelNodeGetParams_v2)(driver(node), &it);
    *out = {{it.blockDimX, it.blockDimY, it.blockDimZ}, nullptr, stubOf(it.func),
            {it.gridDimX, it.gridDimY, it.gridDimZ}, it.kernelParams, it.sharedMemBytes};
    return status;
  };
  SLOT(hipGraphMemsetNodeGetParams) = [](Node node, hipMemsetParams* out) {
    CUDA_MEMSET_NODE_PARAMS it = {};
    const int status = CU(cuGraphMemsetNodeGetParams)(driver(node), &it);
    *out = {as<void*>(it.dst), it.elementSize, it.height, it.pitch, it.value, it.width};
    return status;
  };

  SLOT(hipGraphAddKernelNode) = [](auto out, auto graph, auto after, auto count, auto work) {
    return addNode(CU(cuGraphAddKernelNode_v2), out, graph, after, count, driver(work));
  };
  SLOT(hipGraphAddMemsetNode) = [](auto out, auto graph, auto after, auto count, auto work) {
    return addNode(CU(cuGraphAddMemsetNode), out, graph, after, count, driver(work), nullptr);
  };
  SLOT(hipGraphAddMemcpyNode) = [](auto out, auto graph, auto after, auto count, auto work) {
    return addNode(CU(cuGraphAddMemcpyNode), out, graph, after, count, driver(work), nullptr);
  };
  SLOT(hipGraphAddMemcpyNode1D) = [](auto out, auto graph, auto after, auto count, void* target,
                                     const void* source, size_t bytes, hipMemcpyKind) {
    const CUDA_MEMCPY3D copy = rowsOf(target, bytes, source, bytes, bytes, 1);
    return addNode(CU(cuGraphAddMemcpyNode), out, graph, after, count, copy, nullptr);
  };
  SLOT(hipGraphAddNode) = [](Node* out, hipGraph_t graph, const Node* after, size_t count,
                             hipGraphNodeParams* work) {
    CUgraphNodeParams node = driver(work);
    return CU(cuGraphAddNode_v2)(as<CUgraphNode*>(out), driver(graph),
                                 as<const CUgraphNode*>(after), nullptr, count, &node);
  };
  SLOT(hipGraphNodeSetParams) = [](Node node, hipGraphNodeParams* work) {
    CUgraphNodeParams changed = driver(work);
    return CU(cuGraphNodeSetParams)(driver(node), &changed);
  };
  SLOT(hipGraphMemcpyNodeSetParams1D) = [](Node node, void* target, const void* source,
                                           size_t bytes, hipMemcpyKind) {
    const CUDA_MEMCPY3D copy = rowsOf(target, bytes, source, bytes, bytes, 1);
    return CU(cuGraphMemcpyNodeSetParams)(driver(node), &copy);
  };

  SLOT(hipGraphExecKernelNodeSetParams) = [](auto executable, auto node, auto work) {
    return setNode(CU(cuGraphExecKernelNodeSetParams_v2), executable, node, driver(work));
  };
  SLOT(hipGraphExecMemsetNodeSetParams) = [](auto executable, auto node, auto work) {
    return setNode(CU(cuGraphExecMemsetNodeSetParams), executable, node, driver(work), nullptr);
  };
  SLOT(hipGraphExecMemcpyNodeSetParams) = [](auto executable, auto node, auto work) {
    return setNode(CU(cuGraphExecMemcpyNodeSetParams), executable, node, driver(work), nullptr);
  };
  SLOT(hipGraphExecMemcpyNodeSetParams1D) = [](auto executable, auto node, void* target,
                                               const void* source, size_t bytes, hipMemcpyKind) {
    const CUDA_MEMCPY3D copy = rowsOf(target, bytes, source, bytes, bytes, 1);
    return setNode(CU(cuGraphExecMemcpyNodeSetParams), executable, node, copy, nullptr);
  };
  SLOT(hipGraphExecNodeSetParams) = [](auto executable, auto node, auto work) {
    return setNode(CU(cuGraphExecNodeSetParams), executable, node, driver(work));
  };
  SLOT(hipGraphExecUpdate) = [](hipGraphExec_t executable, hipGraph_t graph, Node*,
                                hipGraphExecUpdateResult*) {
    CUgraphExecUpdateResultInfo outcome;
    return CU(cuGraphExecUpdate_v2)(driver(executable), driver(graph), &outcome);
  };
}
