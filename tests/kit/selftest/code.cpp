// Modules, libraries, launches, and looking calls up.
#include "driver.h"

unsigned launchesIn(CUmodule module) {
  CUdeviceptr global;
  size_t bytes;
  CHECK(cuModuleGetGlobal_v2(&global, &bytes, module, "launches"));
  EXPECT(bytes == 4);
  return kit::download<unsigned>(global, 1)[0];
}

void eachLoadHasItsOwnGlobals(char** argv) {
  const std::vector<char> image = kit::readImage(argv[1]);
  const struct {
    uint32_t magic, version;
    const void *image, *unused;
  } wrapper = {0x466243b1, 1, image.data(), nullptr};
  CUmodule plain = kit::loadKernels(argv), wrapped;
  CHECK(cuModuleLoadFatBinary(&wrapped, &wrapper));
  kit::launch(kit::function(plain, "count"), {2, 3}, {4, 1, 5}, nullptr);
  EXPECT(launchesIn(plain) == 120 && launchesIn(wrapped) == 0);
  EXPECT_STATUS(cuModuleLoadData(&plain, "neither ELF nor PTX"), 200);
}

void aKernelTakesPackedArgumentsInEveryContext(char** argv) {
  CUlibrary library;
  CUkernel kernel;
  CHECK(cuLibraryLoadFromFile(&library, argv[1], nullptr, nullptr, 0, nullptr, nullptr, 0));
  CHECK(cuLibraryGetKernel(&kernel, library, "storePair"));
  const auto function = reinterpret_cast<CUfunction>(kernel);
  size_t offset, bytes;
  CHECK(cuKernelGetParamInfo(kernel, 1, &offset, &bytes));
  EXPECT(offset == 16 && bytes == 16);
  EXPECT_STATUS(cuKernelGetParamInfo(kernel, 2, &offset, &bytes), CUDA_ERROR_INVALID_VALUE);
  EXPECT_STATUS(cuFuncGetParamInfo(function, 0, &offset, &bytes), CUDA_ERROR_INVALID_HANDLE);

  for (int device : {1, 0}) {
    kit::start(device);
    uint64_t packed[] = {2, 0, kit::allocate(4), 40};
    size_t size = sizeof packed;
    void* extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, packed, CU_LAUNCH_PARAM_BUFFER_SIZE, &size,
                     CU_LAUNCH_PARAM_END};
    const CUlaunchConfig config = {1, 1, 1, 1, 1, 1, 64 << 10};
    EXPECT_STATUS(cuLaunchKernelEx(&config, function, nullptr, extra), CUDA_ERROR_INVALID_VALUE);
    CHECK(cuKernelSetAttribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 64 << 10, kernel,
                               device));
    CHECK(cuLaunchKernelEx(&config, function, nullptr, extra));
    EXPECT(kit::download<int>(packed[2], 1)[0] == 42);
  }
  CHECK(cuLibraryUnload(library));
}

void jobsCopyCompareAndScan() {
  struct Job {
    uint64_t source, target, secondTarget, bytes;
    uint32_t firstTile;
    uint16_t kind, result;
  };
  struct Batch {
    uint32_t count;
    uint64_t results, ranges[4][2];
    Job jobs[96];
  };
  using Words = std::vector<uint64_t>;
  const size_t bytes = 10'000;
  const CUdeviceptr first = kit::allocate(bytes), second = kit::allocate(bytes);
  const CUdeviceptr words = kit::upload(Words{99, 100, 200, 0}), results = kit::upload(Words(6));
  const Batch batch = {5, results, {{100, 200}}, {
      {0xab, first, second, bytes, 0, 1, 0},
      {words, second + 5000, 0, 3, 0, 0, 0},
      {0xab, first, 0, bytes, 0, 3, 0},
      {first, second, 0, bytes, 0, 2, 1},
      {words, 0, 0, 32, 0, 4, 2},
  }};
  CUmodule module;
  CHECK(cuModuleLoadData(&module, ".version 6.0\n.visible .entry gtrace_jobs(\n) {}"));
  kit::launch(kit::function(module, "gtrace_jobs"), 3, 256, nullptr, batch);
  EXPECT(kit::download<uint64_t>(results, 6) == (Words{0, 0, 5003, 5000, 16, 24}));
}

void theVersionPicksTheAbi() {
  auto find = [](const char* name, int version) {
    void* found;
    CHECK(cuGetProcAddress_v2(name, &found, version, 0, nullptr));
    return found;
  };
  EXPECT(find("cuGetProcAddress", 11030) == cuGetProcAddress);
  EXPECT(find("cuGetProcAddress", 13000) == cuGetProcAddress_v2);
  EXPECT(find("cuCtxSynchronize", 12080) == cuCtxSynchronize);
  EXPECT(find("cuMemAlloc", 2000) == nullptr && find("cuNothing", 13000) == nullptr);
  EXPECT(find("cuFutureCall", 13000) == cuFutureCall && cuFutureCall(1, 2, 3, 4, 5, 6, 7, 8) == 36);
}

int main(int, char** argv) {
  theVersionPicksTheAbi();
  kit::start();
  eachLoadHasItsOwnGlobals(argv);
  aKernelTakesPackedArgumentsInEveryContext(argv);
  jobsCopyCompareAndScan();
}
