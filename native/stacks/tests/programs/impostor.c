// Exports the names of an interpreter whose memory must not be read. Prints the warnings.
#include "probe.h"

#ifdef PYPY
const char *PyPy_GetVersion(void) { return "3.10.14"; }
#else
const char *Py_GetVersion(void) { return VERSION; }
#endif

int Py_IsInitialized(void) { return 1; }
void *PyGILState_GetThisThreadState(void) { return (void *)8; }
size_t PyType_Type[64];
// Code objects of 3.13's size, and a runtime that gives no account of its layout.
size_t PyCode_Type[64] = {1, (size_t)PyType_Type, 0, 0, 200};
size_t _PyRuntime[128];

int main(void) {
  REQUIRE(strstr(probe_describe(probe_current()), "/impostor/"));
  REQUIRE(strstr(probe_describe(probe_current()), "/impostor/"));
  fputs(probe_warnings(), stdout);
}
