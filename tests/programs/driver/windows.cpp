// Long-running jobs, for recordings of part of a run.
#include <poll.h>
#include <unistd.h>

#include <csignal>
#include <random>
#include <thread>

#include "../annotations/nvtx_client.h"
#include "../pool.h"
#include "common.h"

namespace {

constexpr size_t MEGABYTE = 1 << 20;
constexpr int64_t SIZE = BYTES;
constexpr int SHARED_BYTES = 8;

// As PyTorch's allocator does.
void report(CUdeviceptr address, int64_t change) {
  static auto real = reinterpret_cast<void (*)(CUdeviceptr, int64_t, size_t, size_t, uint16_t)>(
      dlsym(RTLD_DEFAULT, "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE"));
  real(address, change, 0, 0, 1);
}

std::vector<unsigned> noise(size_t bytes) {
  static std::mt19937 random(getpid());
  std::vector<unsigned> words(bytes / sizeof(unsigned));
  for (unsigned& word : words) word = random();
  return words;
}

// Each step's result depends on all the steps before it, and on a variable that no call names.
struct Job {
  CUdeviceptr state = buffer(1), bias = buffer(5);
  unsigned expected = 1, count = 0;

  void advance() {
    step(nullptr, state, count);
    kit::launch(kernel("addHidden"), 1, COUNT, nullptr, state, bias);
    expected = expected * 3 + count + 5 + count + 1, count++;
    EXPECT(holds(state, expected));
  }
};

// Ten steps of two launches. The profiler is on for steps 2 and 3, and for step 7.
void steps() {
  const bool hasRanges = nvtx::attach();
  if (hasRanges) nvtx::push("epoch");
  Job job;
  for (unsigned number = 0; number < 10; number++) {
    if (number == 2 || number == 7) CHECK(cuProfilerStart());
    if (number == 4 || number == 8) CHECK(cuProfilerStop());
    if (hasRanges) nvtx::push("step");
    job.advance();
    if (hasRanges) nvtx::pop();
  }
}

// Runs until its standard input has something to say: `k` is the order to be killed. Beside 8 MB
// that never change, each step replaces `churn` bytes.
void serve(size_t churn) {
  CUdeviceptr weights = kit::upload(noise(8 * MEGABYTE)), input = kit::allocate(MEGABYTE);
  Job job;
  for (pollfd order = {STDIN_FILENO, POLLIN, 0}; poll(&order, 1, 5) == 0;) {
    if (churn) CHECK(cuMemcpyHtoD_v2(input, noise(churn).data(), churn));
    job.advance();
    kit::download<unsigned>(weights + job.count % 8 * MEGABYTE, COUNT);
    kit::download<unsigned>(input, COUNT);
    std::printf("step %u\n", job.count), std::fflush(stdout);
  }
  if (std::getchar() == 'k') std::raise(SIGKILL);
}

// Has queued work, and then waits for its standard input without another call.
void idle() {
  Job job;
  job.advance();
  std::puts("idle"), std::fflush(stdout);
  std::getchar();
  job.advance();
}

// A launch is due while a graph is being captured, and another after it.
void midCapture() {
  CUdeviceptr values = buffer(1);
  CUstream stream = kit::createStream(), other = kit::createStream();
  CUdeviceptr aside = buffer(0);
  step(stream, values, 1);
  CUgraphExec graph = instantiate(capture(stream, [&] {
    step(stream, values, 2);
    CHECK(cuProfilerStart());
    step(other, aside, 1);
    step(stream, values, 3);
  }));
  run(graph, stream);
  finish(other);
  EXPECT(holds(values, 45) && holds(aside, 1));
}

// Blocks come and go in 16 MB of noise. After the profiler has
// started, one launch uses two live blocks, and one goes past a block's end.
void pooled() {
  CUdeviceptr pool = kit::upload(noise(16 * MEGABYTE)), early = pool, late = pool + MEGABYTE;
  report(early, SIZE);
  for (unsigned round = 0; round < 1000; round++) {
    report(late, MEGABYTE);
    step(nullptr, late, round);
    report(late, -int64_t{MEGABYTE});
  }
  report(late, SIZE);
  CHECK(cuProfilerStart());
  add(nullptr, early, late);
  kit::download<unsigned>(early, COUNT);
  step(nullptr, late + 16, 1);
  finish(nullptr);
}

// Before the profiler starts, a graph's block is freed by `replace`, and another takes its place.
template <typename Replace>
void runStaleGraph(CUdeviceptr block, Replace replace) {
  CUstream stream = kit::createStream();
  CUgraphExec graph = instantiate(capture(stream, [&] { step(stream, block, 1); }));
  run(graph, stream);
  replace();
  CHECK(cuProfilerStart());
  run(graph, stream);
}

void staleSegment() {
  CUdeviceptr segment = kit::allocate(2 * MEGABYTE);
  report(segment, SIZE);
  runStaleGraph(segment, [&] {
    report(segment, -SIZE);
    CHECK(cuMemFree_v2(segment));
    EXPECT(kit::allocate(2 * MEGABYTE) == segment);
    report(segment, SIZE);
  });
}

void staleDeclared() {
  Pool pool;
  CUdeviceptr block = pool.take(BYTES);
  runStaleGraph(block, [&] { pool.give(block), pool.takeAt(block, BYTES); });
}

// One library's kernel changes its variable on two devices.
void twoDevices() {
  CUlibrary library;
  CUkernel found;
  CHECK(cuLibraryLoadData(&library, kit::readImage(arguments[1]).data(), nullptr, nullptr, 0,
                          nullptr, nullptr, 0));
  CHECK(cuLibraryGetKernel(&found, library, "addHidden"));
  auto callsSoFar = [&](unsigned count) {
    CUdeviceptr values = buffer(0);
    kit::launch(reinterpret_cast<CUfunction>(found), 1, COUNT, nullptr, values, values);
    EXPECT(holds(values, count));
  };
  callsSoFar(1);
  kit::start(1);
  callsSoFar(1);
  CHECK(cuProfilerStart());
  callsSoFar(2);
}

// Two buffers hold zeros. During the snapshots one of them keeps changing, as a peer may make it.
void changedMeanwhile() {
  CUdeviceptr first = kit::upload(std::vector<unsigned>(MEGABYTE / 4));
  CUdeviceptr second = kit::upload(std::vector<unsigned>(MEGABYTE / 4)), aside = buffer(0);
  // The test driver's device memory is the host's.
  auto* inbox = reinterpret_cast<volatile unsigned*>(std::min(first, second));
  std::thread([=] {
    for (unsigned round = 0;; round++) *inbox = round % 2, usleep(200);
  }).detach();
  for (int window = 0; window < 8; window++) {
    CHECK(cuProfilerStart());
    EXPECT(holds(std::max(first, second), 0));
    CHECK(cuProfilerStop());
    step(nullptr, aside, 1);
  }
  _exit(0);
}

// A step for each character of the standard input.
void prompted() {
  Job job;
  while (std::getchar() != EOF) job.advance(), std::printf("step %u\n", job.count), fflush(stdout);
}

// Waits for longer than the recorder lets an idle program keep its window.
void slowReadback() {
  CUdeviceptr values = buffer(1);
  unsigned* host = pinned(0);
  delay(nullptr, 1'800'000);
  CHECK(cuMemcpyDtoHAsync_v2(host, values, BYTES, nullptr));
  finish(nullptr);
}

void work() {
  step(nullptr, kit::upload(noise(2 * MEGABYTE)), 1);
  finish(nullptr);
}

// A readback waits for a word that is written only after two more launches.
void heldReadback() {
  CUdeviceptr values = buffer(1), flag = buffer(0), other = buffer(0);
  unsigned* host = pinned(0);
  CUstream reader = kit::createStream(), writer = kit::createStream();
  CHECK(cuStreamWaitValue32_v2(reader, flag, 1, 0));
  CHECK(cuMemcpyDtoHAsync_v2(host, values, BYTES, reader));
  step(writer, other, 1);
  step(writer, values, 1);
  CHECK(cuStreamWriteValue32_v2(writer, flag, 1, 0));
  finish(reader);
}

// Catches its fault, and ends as if all were well.
void faultingWorker() {
  work();
  step(nullptr, 0x1000, 1);
  EXPECT(cuStreamSynchronize(nullptr) != 0);
}

// Before the profiler starts, a kernel's attribute goes back and forth, and blocks come and go at
// more addresses than capture remembers. Of each thousand, the first stays.
void restless() {
  CUdeviceptr pool = kit::allocate(32 * MEGABYTE), values = buffer(1);
  for (int bytes : {1000, 1000, 2000, 2000, 1000, 1000}) {
    CHECK(cuFuncSetAttribute(kernel("step"), SHARED_BYTES, bytes));
    step(nullptr, values, 1);
  }
  for (unsigned round = 0; round < 30000; round++) {
    report(pool + 512 * round, SIZE);
    if (round >= 500 && round % 1000 != 500) report(pool + 512 * (round - 500), -SIZE);
  }
  for (unsigned round = 29500; round < 30000; round++) report(pool + 512 * round, -SIZE);
  CHECK(cuProfilerStart());
  step(nullptr, values, 1);
  finish(nullptr);
}

// Windows open and end while other threads launch. Each thread's result depends on all its steps.
void crowded() {
  std::vector<std::thread> threads;
  for (int thread = 0; thread < 4; thread++) {
    threads.emplace_back([shared = context, module = kernels] {
      use(shared, module);
      CUstream stream = kit::createStream();
      CUdeviceptr values = buffer(1);
      for (unsigned round = 0, expected = 1; round < 1000; round++) {
        step(stream, values, round), expected = expected * 3 + round;
        if (round % 10 < 9) continue;
        finish(stream);
        EXPECT(holds(values, expected));
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
}

}  // namespace

int main(int, char** argv) {
  return runMode(argv, {{"steps", steps},
                        {"steady", [] { serve(0); }},
                        {"churning", [] { serve(MEGABYTE / 4); }},
                        {"idle", idle},
                        {"pooled", pooled},
                        {"stale-segment", staleSegment},
                        {"stale-declared", staleDeclared},
                        {"two-devices", twoDevices},
                        {"changed-meanwhile", changedMeanwhile},
                        {"prompted", prompted},
                        {"slow-readback", slowReadback},
                        // As a forked Python worker ends.
                        {"worker", [] { work(), _exit(0); }},
                        {"failing-worker", [] { work(), std::exit(5); }},
                        {"faulting-worker", faultingWorker},
                        {"held-readback", heldReadback},
                        {"restless", restless},
                        {"crowded", crowded},
                        {"mid-capture", midCapture}});
}
