// conda-forge builds the runtime without rocprofiler-register, so this offers the real tables in
// its place. The first call that an export makes is to the function that returns its table.
#include <dlfcn.h>

#include <cstdint>
#include <cstdio>
#include <cstring>

static size_t* tableOf(const char* call) {
  using Dlsym = void* (*)(void*, const char*);
  auto find = Dlsym(dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5"));
  auto code = static_cast<const unsigned char*>(find(dlopen("libamdhip64.so.6", RTLD_LAZY), call));
  // `addr32 call`
  code = static_cast<const unsigned char*>(memmem(code, 64, "\x67\xe8", 2)) + 6;
  int32_t distance;
  std::memcpy(&distance, code - 4, 4);
  return reinterpret_cast<size_t* (*)()>(code + distance)();
}

[[gnu::constructor]] static void offer() {
  using Taker = int (*)(const char*, uint64_t, uint64_t, size_t**, uint64_t);
  auto take = Taker(dlsym(RTLD_DEFAULT, "rocprofiler_set_api_table"));
  size_t *runtime = tableOf("hipMalloc"), *compiler = tableOf("__hipRegisterFatBinary");
  std::fprintf(stderr, "tables of %zu and %zu bytes\n", *runtime, *compiler);
  take("hip", 60303, 0, &runtime, 1);
  take("hip_compiler", 60303, 0, &compiler, 1);
}
