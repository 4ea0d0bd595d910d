// Registers the offload bundle at the path BUNDLE, as the code that hipcc adds to a program does.
#pragma once

#include "hip/amd.h"

asm(".pushsection .hip_fatbin, \"a\"\n.balign 4096\nbundle: .incbin \"" BUNDLE "\"\n.popsection");
extern "C" const char bundle[];

inline void** registerBundle() {
  static const struct {
    uint32_t magic, version;
    const void *image, *unused;
  } wrapper = {0x48495046, 1, bundle};
  static void** module = __hipRegisterFatBinary(&wrapper);
  std::atexit([] { __hipUnregisterFatBinary(module); });
  return module;
}

// Returns the kernel's handle, which for hipcc is the address of its twin on the host.
inline const void* registerKernel(void** module, const char* name) {
  __hipRegisterFunction(module, name, const_cast<char*>(name), name, -1, {}, {}, {}, {}, {});
  return name;
}
