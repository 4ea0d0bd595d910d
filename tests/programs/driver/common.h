// What the driver coverage programs share. Each is run as `program KERNELS MODE`, and checks its
// own results. A buffer is COUNT equal words, so one number describes it.
#pragma once

#include <algorithm>
#include <initializer_list>
#include <utility>

#include "driver.h"

constexpr unsigned COUNT = 64;
constexpr size_t BYTES = COUNT * sizeof(unsigned);

inline char** arguments;
inline thread_local CUcontext context;
inline thread_local CUmodule kernels;

inline void use(CUcontext current, CUmodule module = nullptr) {
  CHECK(cuCtxSetCurrent(context = current));
  kernels = module ? module : kit::loadKernels(arguments);
}

inline CUfunction kernel(const char* name) { return kit::function(kernels, name); }

inline CUdeviceptr onDevice(const void* host) { return reinterpret_cast<CUdeviceptr>(host); }

inline void set(unsigned* host, unsigned value) { std::fill_n(host, COUNT, value); }

inline bool holds(const unsigned* host, unsigned value) {
  return std::count(host, host + COUNT, value) == COUNT;
}

inline bool holds(CUdeviceptr buffer, unsigned value) {
  return holds(kit::download<unsigned>(buffer, COUNT).data(), value);
}

inline CUdeviceptr buffer(unsigned value) {
  CUdeviceptr address = kit::upload(std::vector<unsigned>(COUNT, value));
  // A blocking copy from pageable memory may return before it has landed.
  CHECK(cuStreamSynchronize(nullptr));
  return address;
}

inline unsigned* pinned(unsigned value) {
  unsigned* host = kit::allocatePinned<unsigned>(COUNT);
  set(host, value);
  return host;
}

// Each word becomes three times itself, plus the addend.
inline void step(CUstream stream, CUdeviceptr values, unsigned addend) {
  kit::launch(kernel("step"), 1, COUNT, stream, values, addend);
}

inline void add(CUstream stream, CUdeviceptr target, CUdeviceptr source) {
  kit::launch(kernel("add"), 1, COUNT, stream, target, source);
}

// Keeps a stream busy for long enough that work which is not ordered after it overtakes it.
inline void delay(CUstream stream, unsigned microseconds = 20'000) {
  kit::launch(kernel("delay"), 1, 1, stream, microseconds);
}

inline void follow(CUstream stream, CUstream earlier) {
  CUevent event = kit::createEvent(CU_EVENT_DISABLE_TIMING);
  CHECK(cuEventRecord(event, earlier));
  CHECK(cuStreamWaitEvent(stream, event, 0));
  CHECK(cuEventDestroy_v2(event));
}

inline void finish(CUstream stream) { CHECK(cuStreamSynchronize(stream)); }

// Host functions, whose data is a buffer.
inline void addOne(void* data) {
  set(static_cast<unsigned*>(data), *static_cast<unsigned*>(data) + 1);
}
inline void twice(void* data) {
  set(static_cast<unsigned*>(data), *static_cast<unsigned*>(data) * 2);
}

template <typename Work>
CUgraph capture(CUstream stream, Work work) {
  CUgraph graph;
  CHECK(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  work();
  CHECK(cuStreamEndCapture(stream, &graph));
  return graph;
}

inline CUgraphExec instantiate(CUgraph graph) {
  CUgraphExec executable;
  CHECK(cuGraphInstantiateWithFlags(&executable, graph, 0));
  return executable;
}

inline void run(CUgraphExec executable, CUstream stream) {
  CHECK(cuGraphLaunch(executable, stream));
  finish(stream);
}

inline int runMode(char** argv, std::initializer_list<std::pair<const char*, void (*)()>> modes) {
  arguments = argv;
  use(kit::start());
  // Loading a kernel lazily waits for the device, which a held stream would never allow.
  for (const char* name : {"step", "add", "delay"}) kernel(name);
  for (auto [name, mode] : modes) {
    if (argv[2] && std::strcmp(argv[2], name) == 0) return mode(), 0;
  }
  std::fprintf(stderr, "no such mode\n");
  return 2;
}
