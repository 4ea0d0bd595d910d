// operations KERNELS ALLOCATOR launches|blocks|uploads COUNT
//
// Asks of the test driver what PyTorch asks of a GPU. Prints the processor seconds of the loop's
// thread, and of the whole process.
#include <dlfcn.h>
#include <time.h>

#include <random>
#include <string>
#include <utility>

#include "c10.h"
#include "driver.h"

constexpr size_t blockBytes = 32;
constexpr long liveBlocks = 1000;
constexpr long launchesBetweenWaits = 1000;
constexpr size_t uploadWords = 1'000'000;
constexpr size_t wordsInPage = 512;

double seconds(clockid_t clock) {
  timespec now;
  clock_gettime(clock, &now);
  return now.tv_sec + now.tv_nsec / 1e9;
}

// Each operation takes a block, launches a kernel on it if there is one, and frees the oldest block.
void operate(c10::Allocator& allocator, CUfunction kernel, long count) {
  std::vector<void*> live(liveBlocks);
  for (long index = 0; index < count; index++) {
    void* block = allocator.allocate(blockBytes).data;
    if (kernel) kit::launch(kernel, 1, 1, nullptr, block, 1);
    if (void* oldest = std::exchange(live[index % liveBlocks], block)) allocator.release(oldest);
    if (kernel && index % launchesBetweenWaits == 0) {
      kit::download<int>(reinterpret_cast<CUdeviceptr>(block), 1);
    }
  }
}

// No page compresses, and none repeats.
void upload(long count) {
  std::vector<uint64_t> words(uploadWords);
  std::mt19937_64 random;
  for (uint64_t& word : words) word = random();
  const CUdeviceptr target = kit::allocate(8 * uploadWords);
  while (count-- > 0) {
    for (size_t at = 0; at < uploadWords; at += wordsInPage) words[at]++;
    CHECK(cuMemcpyHtoD_v2(target, words.data(), 8 * uploadWords));
  }
}

int main(int, char** argv) {
  void* library = dlopen(argv[2], RTLD_NOW | RTLD_GLOBAL);
  EXPECT(library);
  void* variable = dlsym(library, "_ZN3c104cuda20CUDACachingAllocator9allocatorE");
  c10::Allocator* allocator = *static_cast<c10::Allocator**>(variable);
  kit::start();
  const CUfunction add = kit::function(kit::loadKernels(argv), "add");
  const std::string work = argv[3];
  const double start = seconds(CLOCK_THREAD_CPUTIME_ID);
  if (work == "uploads") upload(std::atol(argv[4]));
  else operate(*allocator, work == "launches" ? add : nullptr, std::atol(argv[4]));
  const double loop = seconds(CLOCK_THREAD_CPUTIME_ID) - start;
  CHECK(cuCtxSynchronize());
  std::printf("%f %f\n", loop, seconds(CLOCK_PROCESS_CPUTIME_ID));
}
