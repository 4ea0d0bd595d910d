// The test driver, which does the work of the stand-ins for AMD's libraries. Its calls are found by
// a name that gtrace does not watch, so that a HIP program makes no CUDA call that it could see.
#pragma once

#include "api_calls.h"

extern "C" void* gtraceTestFind(const char* symbol);

#define CU(call)                                                                  \
  ([] {                                                                           \
    static auto found = reinterpret_cast<decltype(&call)>(gtraceTestFind(#call)); \
    return found;                                                                 \
  }())

// The stand-in for libhsa-runtime64 has these besides HSA's own.
extern "C" bool hsaTestOwns(const void* address);
extern "C" [[noreturn]] void hsaTestAbort();
