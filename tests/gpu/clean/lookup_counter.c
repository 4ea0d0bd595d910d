// A library for LD_PRELOAD that wraps dlsym, as GPU quota and tracing tools do.
#define _GNU_SOURCE
#include <dlfcn.h>

typedef void* Dlsym(void* handle, const char* name);

long driver_lookups;

// Build with -O2: the last call must be a jump, or RTLD_NEXT would search from this library.
void* dlsym(void* handle, const char* name) {
  static Dlsym* next;
  if (!next) {
    Dlsym* libc = (Dlsym*)dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5");
    next = (Dlsym*)libc(RTLD_NEXT, "dlsym");
  }
  if (name[0] == 'c' && name[1] == 'u' && name[2] >= 'A' && name[2] <= 'Z') {
    __atomic_fetch_add(&driver_lookups, 1, __ATOMIC_RELAXED);
  }
  return next(handle, name);
}
