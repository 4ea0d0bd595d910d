// uses_c10 LIBC10 LIBC10_CUDA early|after-init|after-context: loads them as Python would, then.
#include <dlfcn.h>

#include <stdexcept>

#include "c10.h"
#include "driver.h"

int main(int, char** argv) {
  if (std::strcmp(argv[3], "after-init") == 0) CHECK(cuInit(0));
  const bool hasContext = std::strcmp(argv[3], "after-context") == 0 && kit::start();
  EXPECT(dlopen(argv[1], RTLD_NOW | RTLD_LOCAL));
  void* library = dlopen(argv[2], RTLD_NOW | RTLD_LOCAL);
  EXPECT(library);
  if (!hasContext) kit::start();

  void* variable = dlsym(library, "_ZN3c104cuda20CUDACachingAllocator9allocatorE");
  if (!variable) variable = dlsym(library, "_ZN3c103hip19HIPCachingAllocator9allocatorE");
  c10::Allocator* allocator = *static_cast<c10::Allocator**>(variable);
  allocator->allocate(100);
  allocator->release(allocator->allocate(7).data);
  try {
    allocator->allocate(513);
  } catch (const std::length_error& error) {
    std::puts(error.what());
  }
  reinterpret_cast<void (*)()>(dlsym(library, "raw_alloc"))();
  allocator->allocate(512);
}
