// What a test program includes: the driver's API, with no toolkit, and a few helpers.
// A helper that fails prints why and ends the program with status 1.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

#include "api_calls.h"

#define CHECK(call) kit::expectStatus((call), CUDA_SUCCESS, #call, __FILE__, __LINE__)
#define EXPECT_STATUS(call, status) kit::expectStatus((call), (status), #call, __FILE__, __LINE__)
#define EXPECT(condition) kit::expect((condition), #condition, __FILE__, __LINE__)

namespace kit {

inline void expect(bool holds, const char* text, const char* file, int line) {
  if (holds) return;
  std::fprintf(stderr, "%s:%d: expected %s\n", file, line, text);
  std::exit(1);
}

inline void expectStatus(CUresult got, CUresult wanted, const char* text, const char* file,
                         int line) {
  if (got == wanted) return;
  std::fprintf(stderr, "%s:%d: %s returned %d, not %d\n", file, line, text, got, wanted);
  std::exit(1);
}

// Initialises the driver, and makes the device's primary context current on this thread.
inline CUcontext start(int ordinal = 0) {
  CUdevice device;
  CUcontext context;
  CHECK(cuInit(0));
  CHECK(cuDeviceGet(&device, ordinal));
  CHECK(cuDevicePrimaryCtxRetain(&context, device));
  CHECK(cuCtxSetCurrent(context));
  return context;
}

// A file's bytes and a terminating zero, which PTX needs.
inline std::vector<char> readImage(const char* path) {
  std::FILE* file = path ? std::fopen(path, "rb") : nullptr;
  expect(file, "the path of a readable kernels image", __FILE__, __LINE__);
  std::vector<char> image;
  char chunk[4096];
  while (size_t count = std::fread(chunk, 1, sizeof chunk, file)) {
    image.insert(image.end(), chunk, chunk + count);
  }
  std::fclose(file);
  image.push_back(0);
  return image;
}

// Loads the image whose path is the program's first argument.
inline CUmodule loadKernels(char** argv) {
  CUmodule module;
  CHECK(cuModuleLoadData(&module, readImage(argv[1]).data()));
  return module;
}

inline CUfunction function(CUmodule module, const char* name) {
  CUfunction found;
  CHECK(cuModuleGetFunction(&found, module, name));
  return found;
}

struct Dimensions {
  unsigned x, y, z;
  Dimensions(unsigned x, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
};

// Each argument must have the size of the kernel's parameter; a CUdeviceptr serves as a pointer.
template <typename... Arguments>
CUresult tryLaunch(CUfunction function, Dimensions grid, Dimensions block, CUstream stream,
                   Arguments... arguments) {
  void* addresses[] = {&arguments..., nullptr};
  return cuLaunchKernel(function, grid.x, grid.y, grid.z, block.x, block.y, block.z, 0, stream,
                        addresses, nullptr);
}

template <typename... Arguments>
void launch(CUfunction function, Dimensions grid, Dimensions block, CUstream stream,
            Arguments... arguments) {
  CHECK(tryLaunch(function, grid, block, stream, arguments...));
}

inline CUdeviceptr allocate(size_t bytes) {
  CUdeviceptr address;
  CHECK(cuMemAlloc_v2(&address, bytes));
  return address;
}

template <typename T>
T* allocatePinned(size_t count) {
  void* address;
  CHECK(cuMemHostAlloc(&address, count * sizeof(T), CU_MEMHOSTALLOC_DEVICEMAP));
  return static_cast<T*>(address);
}

// On the test driver only: device memory that comes through no call that gtrace can see.
inline CUdeviceptr allocateAroundHooks(size_t bytes) {
  struct Table {
    size_t bytes;
    CUresult (*allocate)(CUdeviceptr*, size_t);
  };
  const void* table;
  const CUuuid anyId = {};
  CUdeviceptr address;
  CHECK(cuGetExportTable(&table, &anyId));
  CHECK(static_cast<const Table*>(table)->allocate(&address, bytes));
  return address;
}

// A new allocation that holds the values.
template <typename T>
CUdeviceptr upload(const std::vector<T>& values) {
  CUdeviceptr address = allocate(values.size() * sizeof(T));
  CHECK(cuMemcpyHtoD_v2(address, values.data(), values.size() * sizeof(T)));
  return address;
}

template <typename T>
std::vector<T> download(CUdeviceptr address, size_t count) {
  std::vector<T> values(count);
  CHECK(cuMemcpyDtoH_v2(values.data(), address, count * sizeof(T)));
  return values;
}

inline CUstream createStream(unsigned flags = CU_STREAM_NON_BLOCKING) {
  CUstream stream;
  CHECK(cuStreamCreate(&stream, flags));
  return stream;
}

inline CUevent createEvent(unsigned flags = 0) {
  CUevent event;
  CHECK(cuEventCreate(&event, flags));
  return event;
}

}  // namespace kit
