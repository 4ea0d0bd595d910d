// Stands in for CUPTI, preloaded behind gtrace. Its clock has another origin and runs fast. A graph's
// nodes share its run evenly. With STAND_IN_HIDES_CLONES, it does not say which node is which.
#include <dlfcn.h>

#include <algorithm>
#include <atomic>
#include <list>
#include <map>
#include <mutex>

#include "driver.h"

#define DRIVER(name) reinterpret_cast<decltype(&name)>(dlsym(RTLD_NEXT, #name))

namespace {

enum Kind : uint32_t { COPY = 1, FILL = 2, KERNEL = 10 };
constexpr size_t RECORD_BYTES = 216;
constexpr uint32_t LAUNCH_CALL = 307;

struct Buffer {
  char* bytes;
  size_t size, used = 0;
  std::atomic<int> unfinished = 0;
};

struct Work {
  Kind kind;
  const char* name = nullptr;
  uint64_t node = 0;
};

struct Run {
  std::vector<std::pair<Buffer*, char*>> records;
  uint64_t start;
};

std::mutex mutex;
auto& buffers = *new std::list<Buffer>;
std::map<CUgraphExec, std::vector<Work>> graphs;
void (*listener)(void*, uint32_t, uint32_t, const void*);
void (*lend)(char**, size_t*, size_t*);
void (*takeBack)(void*, uint32_t, char*, size_t, size_t);
bool isTracing;
uint32_t correlation;
size_t dropped;

uint64_t now() {
  timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  uint64_t host = time.tv_sec * uint64_t{1'000'000'000} + time.tv_nsec;
  return (uint64_t{1} << 60) + host + host / 5000;
}

template <typename T>
void put(char* structure, size_t offset, T value) {
  std::memcpy(structure + offset, &value, sizeof value);
}

void reserve(Run& run, const Work& work) {
  if (buffers.empty() || buffers.back().used + RECORD_BYTES > buffers.back().size) {
    Buffer& buffer = buffers.emplace_back();
    size_t unused;
    lend(&buffer.bytes, &buffer.size, &unused);
    if (!buffer.bytes) return buffers.pop_back(), void(dropped++);
  }
  Buffer& buffer = buffers.back();
  char* record = static_cast<char*>(std::memset(buffer.bytes + buffer.used, 0, RECORD_BYTES));
  buffer.used += RECORD_BYTES, buffer.unfinished++;
  put(record, 0, work.kind);
  put(record, work.kind == KERNEL ? 92 : 44, correlation);
  put(record, work.kind == KERNEL ? 144 : 64, work.node);
  put(record, 104, work.name);
  run.records.emplace_back(&buffer, record);
}

void finish(void* data) {
  Run* run = static_cast<Run*>(data);
  uint64_t share = (now() - run->start) / std::max<size_t>(run->records.size(), 1);
  // The records lie in the reverse of the order in which their work ran.
  uint64_t end = run->start + share * run->records.size();
  for (auto [buffer, record] : run->records) {
    put(record, 24, end), put(record, 16, end -= share);
    buffer->unfinished--;
  }
  delete run;
}

template <typename Forward>
CUresult timed(CUstream stream, const std::vector<Work>& works, Forward forward) {
  int isCapturing;
  DRIVER(cuStreamIsCapturing)(stream, &isCapturing);
  std::unique_lock lock(mutex);
  char data[80] = {};
  put(data, 64, ++correlation);
  if (listener) listener(nullptr, 1, LAUNCH_CALL, data);
  if (!isTracing || isCapturing) return lock.unlock(), forward();
  Run* run = new Run;
  std::for_each(works.rbegin(), works.rend(), [&](const Work& work) { reserve(*run, work); });
  lock.unlock();
  DRIVER(cuLaunchHostFunc)(stream, [](void* it) { static_cast<Run*>(it)->start = now(); }, run);
  CUresult status = forward();
  DRIVER(cuLaunchHostFunc)(stream, finish, run);
  return status;
}

}  // namespace

extern "C" {

int cuptiGetVersion(uint32_t* version) { return *version = 130000, 0; }
int cuptiGetTimestamp(uint64_t* time) { return *time = now(), 0; }
int cuptiUnsubscribe(void*) { return listener = nullptr, 0; }
int cuptiFinalize() { return 0; }
int cuptiEnableCallback(uint32_t, void*, uint32_t, uint32_t) { return 0; }
int cuptiGetGraphNodeId(uint64_t node, uint64_t* id) { return *id = node, 0; }
int cuptiActivityEnable(uint32_t) { return isTracing = true, 0; }
int cuptiActivityDisable(uint32_t) { return isTracing = false, 0; }

int cuptiSubscribe(void** subscriber, decltype(listener) callback, void*) {
  if (listener) return 39;
  return listener = callback, *subscriber = &listener, 0;
}

int cuptiGetCallbackName(uint32_t, uint32_t id, const char** name) {
  return *name = "cuLaunchKernel", id != LAUNCH_CALL;
}

int cuptiActivityRegisterCallbacks(decltype(lend) request, decltype(takeBack) complete) {
  return lend = request, takeBack = complete, 0;
}

int cuptiActivityFlushAll(uint32_t) {
  std::lock_guard lock(mutex);
  buffers.remove_if([](Buffer& buffer) {
    return buffer.unfinished == 0 &&
           (takeBack(nullptr, 0, buffer.bytes, buffer.size, buffer.used), true);
  });
  return 0;
}

int cuptiActivityGetNumDroppedRecords(void*, uint32_t, size_t* count) {
  std::lock_guard lock(mutex);
  return *count = dropped, dropped = 0, 0;
}

int cuptiActivityGetNextRecord(char* buffer, size_t used, char** record) {
  *record = *record ? *record + RECORD_BYTES : buffer;
  return *record < buffer + used ? 0 : 12;
}

CUresult cuLaunchKernel(CUfunction function, unsigned gx, unsigned gy, unsigned gz, unsigned bx,
                        unsigned by, unsigned bz, unsigned shared, CUstream stream, void** values,
                        void** extra) {
  return timed(stream, {{KERNEL}}, [&] {
    return DRIVER(cuLaunchKernel)(function, gx, gy, gz, bx, by, bz, shared, stream, values, extra);
  });
}

CUresult cuMemcpyHtoD_v2(CUdeviceptr target, const void* source, size_t bytes) {
  return timed(nullptr, {{COPY}}, [&] { return DRIVER(cuMemcpyHtoD_v2)(target, source, bytes); });
}

CUresult cuMemcpyDtoH_v2(void* target, CUdeviceptr source, size_t bytes) {
  return timed(nullptr, {{COPY}}, [&] { return DRIVER(cuMemcpyDtoH_v2)(target, source, bytes); });
}

CUresult cuMemcpyDtoDAsync_v2(CUdeviceptr target, CUdeviceptr source, size_t bytes, CUstream on) {
  return timed(on, {{COPY}}, [&] { return DRIVER(cuMemcpyDtoDAsync_v2)(target, source, bytes, on); });
}

CUresult cuMemsetD8Async(CUdeviceptr target, uint8_t value, size_t count, CUstream on) {
  return timed(on, {{FILL}}, [&] { return DRIVER(cuMemsetD8Async)(target, value, count, on); });
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec* out, CUgraph graph, unsigned long long flags) {
  static uint64_t lastId;
  CUresult status = DRIVER(cuGraphInstantiateWithFlags)(out, graph, flags);
  CUgraphNode nodes[16];
  size_t count = std::size(nodes);
  DRIVER(cuGraphGetNodes)(graph, nodes, &count);
  graphs[*out].clear();
  for (size_t index = 0; index < count; index++) {
    CUDA_KERNEL_NODE_PARAMS kernel;
    Work work = {FILL, nullptr, ++lastId};
    if (DRIVER(cuGraphKernelNodeGetParams_v2)(nodes[index], &kernel) == CUDA_SUCCESS) {
      work.kind = KERNEL;
      DRIVER(cuFuncGetName)(&work.name, kernel.func);
    }
    graphs[*out].push_back(work);
    char resource[24], clone[32];
    put(resource, 16, &clone), put(clone, 16, work.node), put(clone, 24, nodes[index]);
    if (listener && !std::getenv("STAND_IN_HIDES_CLONES")) listener(nullptr, 3, 20, resource);
  }
  return status;
}

CUresult cuGraphLaunch(CUgraphExec graph, CUstream stream) {
  return timed(stream, graphs[graph], [&] { return DRIVER(cuGraphLaunch)(graph, stream); });
}
}
