// Loads the library that it is given, and calls the first `layers` after its own place.
#include <dlfcn.h>

int main(int, char** argv) {
  dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL);
  reinterpret_cast<void (*)()>(dlsym(RTLD_NEXT, "layers"))();
}
