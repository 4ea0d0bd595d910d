// AMD's own headers, from where scripts/fetch-rocm puts them.
#pragma once

#include <hip/hip_runtime.h>
// These need the first.
#include <hip/amd_detail/amd_hip_gl_interop.h>
#include <hip/hip_deprecated.h>
// And this needs them all.
#include <hip/amd_detail/hip_api_trace.hpp>

#include <cstdlib>
#include <string>

// The headers at hand lack hip_ext.h, which declares these.
extern "C" {
std::remove_pointer_t<t_hipExtModuleLaunchKernel> hipExtModuleLaunchKernel;
std::remove_pointer_t<t_hipHccModuleLaunchKernel> hipHccModuleLaunchKernel;
}

// What hipcc's own code calls.
extern "C" {
std::remove_pointer_t<t___hipRegisterFatBinary> __hipRegisterFatBinary;
std::remove_pointer_t<t___hipRegisterFunction> __hipRegisterFunction;
std::remove_pointer_t<t___hipRegisterVar> __hipRegisterVar;
std::remove_pointer_t<t___hipUnregisterFatBinary> __hipUnregisterFatBinary;
}

inline std::string setting(const char* name) {
  const char* value = std::getenv(name);
  return value ? value : "";
}
