// looks_up KERNELS: finds the driver as runtimes do, and makes one fill through each route.
#include <dlfcn.h>

#include "driver.h"

using LookUp = decltype(&cuGetProcAddress);
using LookUp2 = decltype(&cuGetProcAddress_v2);

static void* driver = dlopen("libcuda.so.1", RTLD_NOW);
#define SYMBOL(name) reinterpret_cast<decltype(&name)>(dlsym(driver, #name))

static void* find(LookUp lookUp, const char* name, int version) {
  void* found;
  CHECK(lookUp(name, &found, version, 0));
  return found;
}

static void* find(LookUp2 lookUp, const char* name, int version, uint64_t flags = 0) {
  void* found;
  int outcome;
  CHECK(lookUp(name, &found, version, flags, &outcome));
  EXPECT((outcome == 0) == (found != nullptr));
  return found;
}

int main(int, char** argv) {
  CUcontext context;
  CUdeviceptr word;
  CHECK(SYMBOL(cuInit)(0));
  CHECK(SYMBOL(cuDevicePrimaryCtxRetain)(&context, 0));
  CHECK(SYMBOL(cuCtxSetCurrent)(context));
  CHECK(SYMBOL(cuMemAlloc_v2)(&word, 4));

  LookUp first = SYMBOL(cuGetProcAddress);
  LookUp2 second = SYMBOL(cuGetProcAddress_v2);
  auto firstAgain = reinterpret_cast<LookUp>(find(second, "cuGetProcAddress", 11030));
  auto secondAgain = reinterpret_cast<LookUp2>(find(first, "cuGetProcAddress", 12000));
  void* routes[] = {
      dlsym(driver, "cuMemsetD32_v2"),
      find(first, "cuMemsetD32", 11030),
      find(second, "cuMemsetD32", 12040),
      find(firstAgain, "cuMemsetD32", 3020),
      find(secondAgain, "cuMemsetD32", 13000),
      find(second, "cuMemsetD32", 12040, 2),
      dlsym(driver, "cuMemsetD32_v2_ptds"),
  };
  uint32_t value = 0;
  for (void* fill : routes) CHECK(reinterpret_cast<decltype(&cuMemsetD32_v2)>(fill)(word, value++, 1));
  EXPECT(!find(second, "cuNoSuchCall", 12040) && !dlsym(driver, "cuNoSuchCall") && dlerror());

  CUmodule module;
  CUfunction add;
  void* arguments[] = {&word, &value};
  CHECK(SYMBOL(cuCtxSynchronize)());
  CHECK(SYMBOL(cuModuleLoadData)(&module, kit::readImage(argv[1]).data()));
  CHECK(SYMBOL(cuModuleGetFunction)(&add, module, "add"));
  CHECK(SYMBOL(cuLaunchKernel)(add, 1, 1, 1, 1, 1, 1, 0, nullptr, arguments, nullptr));
  CHECK(SYMBOL(cuMemcpyDtoH_v2)(&value, word, 4));
  EXPECT(value == 13);
}
