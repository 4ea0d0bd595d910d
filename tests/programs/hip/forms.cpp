// forms MODE: what only HIP has. The kernels are those of ../driver/kernels.cu, as a fat binary.
#include <dlfcn.h>
#include <roctracer/roctx.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <map>
#include <vector>

#include "driver.h"
#include "fat_binary.h"

extern "C" hipError_t hipFutureCall(long, long, long, long, long, long, long, long*);
extern "C" hipError_t hipExtHostAlloc(void**, size_t, unsigned);
// As hip_ext.h declares it, with C++ linkage.
extern "C" std::remove_pointer_t<t_hipExtModuleLaunchKernel> launchThreads asm(
    "_Z24hipExtModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_"
    "j");

namespace {

constexpr unsigned COUNT = 64;
constexpr size_t BYTES = COUNT * sizeof(unsigned);

void** module = registerBundle();
const void* step = registerKernel(module, "step");
const void* addTable = registerKernel(module, "addTable");
unsigned table[COUNT];

unsigned* buffer(unsigned value) {
  unsigned* values;
  CHECK(hipMalloc(&values, BYTES));
  CHECK(hipMemsetD32(values, value, COUNT));
  return values;
}

std::vector<unsigned> read(const unsigned* values) {
  std::vector<unsigned> host(COUNT);
  CHECK(hipMemcpy(host.data(), values, BYTES, hipMemcpyDeviceToHost));
  return host;
}

struct Step {
  unsigned *values, addend;
  void* pointers[2] = {&values, &addend};
};

// Each form triples the words and adds one.
void launches() {
  Step it = {buffer(0), 1};
  hipEvent_t start, stop;
  hipFunction_t function;
  CHECK(hipEventCreateWithFlags(&start, 0));
  CHECK(hipEventCreateWithFlags(&stop, 0));
  CHECK(hipGetFuncBySymbol(&function, step));
  CHECK(hipLaunchKernel(step, 1, COUNT, it.pointers, 0, nullptr));
  CHECK(hipLaunchKernel_spt(step, 1, COUNT, it.pointers, 0, nullptr));
  CHECK(hipLaunchCooperativeKernel(step, 1, COUNT, it.pointers, 0, nullptr));
  CHECK(hipExtLaunchKernel(step, 1, COUNT, it.pointers, 0, nullptr, start, stop, 0));
  CHECK(hipEventSynchronize(stop));
  const hipLaunchConfig_t config = {1, COUNT};
  CHECK(hipLaunchKernelExC(&config, step, it.pointers));
  hipLaunchParams list[] = {{const_cast<void*>(step), 1, COUNT, it.pointers}, list[0]};
  CHECK(hipExtLaunchMultiKernelMultiDevice(list, 2, 0));
  CHECK(hipConfigureCall(1, COUNT));
  CHECK(hipSetupArgument(&it.addend, 4, 8));
  CHECK(hipSetupArgument(&it.values, 8, 0));
  CHECK(hipLaunchByPtr(step));
  size_t bytes = 12;
  void* extra[] = {HIP_LAUNCH_PARAM_BUFFER_POINTER, &it, HIP_LAUNCH_PARAM_BUFFER_SIZE, &bytes,
                   HIP_LAUNCH_PARAM_END};
  CHECK(hipModuleLaunchKernel(function, 1, 1, 1, COUNT, 1, 1, 0, nullptr, nullptr, extra));
  CHECK(launchThreads(function, COUNT, 1, 1, 16, 1, 1, 0, nullptr, nullptr, extra, {}, {}, 0));
  CHECK(hipExtModuleLaunchKernel(function, 10, 1, 1, COUNT, 1, 1, 0, nullptr, it.pointers, nullptr,
                                 {}, {}, 0));
  const std::vector<unsigned> result = read(it.values);
  EXPECT(result[9] == 88573 && result[10] == 29524);
}

void copies() {
  unsigned *values = buffer(1), *pinned, two = 2, last;
  hipStream_t stream;
  CHECK(hipStreamCreateWithFlags(&stream, 0));
  CHECK(hipMemcpyToSymbol(table, &two, 4, BYTES - 4));
  void* arguments[] = {&values};
  CHECK(hipLaunchKernel(addTable, 1, COUNT, arguments, 0, stream));
  CHECK(hipMemcpyFromSymbol(&last, table, 4, BYTES - 4));
  EXPECT(last == 2);

  // Both directions wait, so the buffer may be used again at once.
  CHECK(hipHostMalloc(&pinned, BYTES));
  CHECK(hipMemcpyWithStream(pinned, values, BYTES, hipMemcpyDeviceToHost, stream));
  EXPECT(pinned[COUNT - 1] == 3);
  std::fill_n(pinned, COUNT, 5);
  CHECK(hipMemcpyWithStream(values, pinned, BYTES, hipMemcpyHostToDevice, stream));
  std::fill_n(pinned, COUNT, 6);

  // Two layers of four rows of eight words. The start of two rows of each is cleared.
  CHECK(hipMemset3D({values, 32, 32, 4}, 0, {8, 2, 2}));
  CHECK(hipMemcpy2D(values + 4, 32, pinned, 4, 4, 3, hipMemcpyHostToDevice));
  HIP_MEMCPY3D box = {0, 0, 1, 0, hipMemoryTypeDevice, {}, values, {}, 32, 4,
                      0, 0, 0, 0, hipMemoryTypeHost, pinned, {}, {}, 16, 3, 12, 3, 1};
  CHECK(hipDrvMemcpy3D(&box));
  EXPECT(pinned[5] == 0 && pinned[6] == 5 && pinned[7] == 6 && pinned[8] == 5);
  const std::vector<unsigned> result = read(values);
  EXPECT(result[9] == 0 && result[16] == 5 && result[20] == 6 && result[33] == 0);
}

// The runtime does not give a copy node's parameters back: not in a clone, nor in a child.
void graphs() {
  Step it = {buffer(1), 1};
  unsigned *wrong = buffer(0), *result = buffer(0);
  hipGraph_t graph, parent, clone;
  hipGraphNode_t kernel, copy, child;
  hipGraphExec_t executable;
  hipKernelNodeParams work = {COUNT, nullptr, const_cast<void*>(step), 1, it.pointers};
  CHECK(hipGraphCreate(&graph, 0));
  CHECK(hipGraphAddKernelNode(&kernel, graph, nullptr, 0, &work));
  CHECK(hipGraphAddMemcpyNode1D(&copy, graph, &kernel, 1, wrong, it.values, 4, hipMemcpyDefault));
  CHECK(hipGraphMemcpyNodeSetParams1D(copy, result, it.values, BYTES, hipMemcpyDefault));
  CHECK(hipGraphCreate(&parent, 0));
  CHECK(hipGraphAddChildGraphNode(&child, parent, nullptr, 0, graph));
  CHECK(hipGraphDestroy(graph));
  CHECK(hipGraphClone(&clone, parent));
  CHECK(hipGraphDestroy(parent));
  CHECK(hipGraphInstantiateWithFlags(&executable, clone, 0));
  CHECK(hipGraphLaunch(executable, nullptr));
  EXPECT(read(result)[COUNT - 1] == 4);
}

// The code is registered before the fork, and first used after it.
void forks() {
  int status;
  if (fork() == 0) graphs();
  else EXPECT(wait(&status) > 0 && status == 0);
}

// Prints the last error after calls that make gtrace call the runtime too.
void errors() {
  auto show = [] {
    const int seen = hipPeekAtLastError();
    std::printf("%d %d\n", seen, hipGetLastError());
  };
  Step it = {buffer(0), 1};
  void* none;
  int device;
  for (int round = 0; round < 3; round++) {
    EXPECT(hipMalloc(&none, size_t{1} << 41) == hipErrorOutOfMemory);
    if (round == 1) CHECK(hipGetDevice(&device));
    if (round == 2) CHECK(hipLaunchKernel(step, 1, COUNT, it.pointers, 0, nullptr));
    show();
    show();
  }
  EXPECT(hipLaunchKernel(step, 1, 4096, it.pointers, 0, nullptr) != hipSuccess);
  show();
  EXPECT(hipSetDevice(99) != hipSuccess);
  show();
  read(it.values);
  show();
}

// A retired slot, one that no table knows, and calls that `dlsym` has found.
void slots() {
  void* runtime = dlopen("libamdhip64.so.6", RTLD_LAZY);
  void* memory;
  long sum;
  CHECK(t_hipMalloc(dlsym(runtime, "hipMalloc"))(&memory, 100));
  CHECK(hipExtHostAlloc(&memory, 1, 0));
  CHECK(t_hipExtHostAlloc(dlsym(runtime, "hipExtHostAlloc"))(&memory, 1, 0));
  CHECK(hipFutureCall(1, 2, 3, 4, 5, 6, 7, &sum));
  EXPECT(sum == 28 && !dlsym(RTLD_DEFAULT, "hipMemcpy3DPeer"));
}

void ranges() {
  Step it = {buffer(0), 1};
  const roctx_range_id_t whole = roctxRangeStartA("whole");
  EXPECT(roctxRangePushA("step") == 41);
  CHECK(hipLaunchKernel(step, 1, COUNT, it.pointers, 0, nullptr));
  EXPECT(roctxRangePop() == 42);
  roctxRangeStop(whole);
  read(it.values);
}

// An upload is queued behind the fault, which a host function holds back until then.
void faults() {
  Step good = {buffer(0), 1}, bad = {reinterpret_cast<unsigned*>(16), 1};
  static unsigned host[COUNT];
  static std::atomic<bool> isQueued;
  CHECK(hipLaunchHostFunc(nullptr, [](void*) { while (!isQueued) usleep(100); }, nullptr));
  CHECK(hipLaunchKernel(step, 1, COUNT, good.pointers, 0, nullptr));
  CHECK(hipLaunchKernel(addTable, 1, COUNT, bad.pointers, 0, nullptr));
  CHECK(hipMemcpyHtoDAsync(good.values, host, BYTES, nullptr));
  isQueued = true;
  hipDeviceSynchronize();
}

void faultsInLaunch() {
  Step bad = {reinterpret_cast<unsigned*>(16), 1};
  signal(SIGABRT, [](int) { _exit(9); });
  CHECK(hipLaunchKernel(addTable, 1, COUNT, bad.pointers, 0, nullptr));
}

void bothVendors() {
  buffer(0);
  auto start =
      reinterpret_cast<int (*)(unsigned)>(dlsym(dlopen("libcuda.so.1", RTLD_LAZY), "cuInit"));
  CHECK(start(0));
  graphs();
}

}  // namespace

int main(int, char** argv) {
  __hipRegisterVar(module, table, const_cast<char*>("table"), nullptr, 0, BYTES, 0, 0);
  const std::map<std::string, void (*)()> modes = {
      {"launches", launches}, {"copies", copies}, {"graphs", graphs},
      {"forks", forks},       {"errors", errors}, {"slots", slots},
      {"ranges", ranges},     {"faults", faults}, {"both-vendors", bothVendors},
      {"faults-in-launch", faultsInLaunch},
  };
  modes.at(argv[1])();
}
