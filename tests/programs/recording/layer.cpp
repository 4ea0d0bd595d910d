// One of several libraries that define `layers`, each calling the next. NAME is its letter.
#include <dlfcn.h>

#include <cstdio>

extern "C" void layers() {
  std::fputs(NAME, stdout);
  if (void* next = dlsym(RTLD_NEXT, "layers")) reinterpret_cast<void (*)()>(next)();
}
