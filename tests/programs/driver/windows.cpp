// Long-running jobs, for recordings of part of a run.
#include <poll.h>
#include <unistd.h>

#include <csignal>
#include <random>

#include "../annotations/nvtx_client.h"
#include "common.h"

namespace {

constexpr size_t MEGABYTE = 1 << 20;

std::vector<unsigned> noise(size_t bytes) {
  static std::mt19937 random;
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

// Blocks come and go in 16 MB of noise, reported as PyTorch reports them. After the profiler has
// started, one launch uses two live blocks, and one goes past a block's end.
void pooled() {
  auto report = reinterpret_cast<void (*)(CUdeviceptr, int64_t, size_t, size_t, uint16_t)>(
      dlsym(RTLD_DEFAULT, "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE"));
  constexpr int64_t SIZE = BYTES;
  CUdeviceptr pool = kit::upload(noise(16 * MEGABYTE)), early = pool, late = pool + MEGABYTE;
  report(early, SIZE, 0, 0, 1);
  for (unsigned round = 0; round < 1000; round++) {
    report(late, MEGABYTE, 0, 0, 1);
    step(nullptr, late, round);
    report(late, -int64_t{MEGABYTE}, 0, 0, 1);
  }
  report(late, SIZE, 0, 0, 1);
  CHECK(cuProfilerStart());
  add(nullptr, early, late);
  kit::download<unsigned>(early, COUNT);
  step(nullptr, late + 16, 1);
  finish(nullptr);
}

}  // namespace

int main(int, char** argv) {
  return runMode(argv, {{"steps", steps},
                        {"steady", [] { serve(0); }},
                        {"churning", [] { serve(MEGABYTE / 4); }},
                        {"idle", idle},
                        {"pooled", pooled},
                        {"mid-capture", midCapture}});
}
