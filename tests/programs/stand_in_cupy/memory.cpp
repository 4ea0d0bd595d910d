// The extension module cupy.cuda.memory. Importing it links the pool, which is in pool.py.
#include <cstdint>

struct ModuleDefinition {
  intptr_t references, header[4];
  const char *name, *documentation;
  intptr_t stateBytes, rest[5];
};

extern "C" void* PyImport_ImportModule(const char*);
extern "C" void* PyModuleDef_Init(ModuleDefinition*);

extern "C" void* PyInit_memory() {
  static ModuleDefinition definition = {1, {}, "memory"};
  return PyImport_ImportModule("cupy.cuda.pool") ? PyModuleDef_Init(&definition) : nullptr;
}
