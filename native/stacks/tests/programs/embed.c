// Loads libpython after the first stack was taken, then starts and stops it twice.
// Arguments: the library, and "global" or "local".
#include <dlfcn.h>

#include "probe.h"

#define CALL(result, name, ...) ((result (*)())dlsym(python, name))(__VA_ARGS__)

static const char *seen;

static void *take_stack(void *self, void *unused) {
  seen = probe_describe(probe_current());
  return NULL;
}

static void require_native(void) {
  take_stack(NULL, NULL);
  REQUIRE(strstr(seen, "/embed\t\t0\t"));
}

int main(int count, char **arguments) {
  require_native();
  int scope = strcmp(arguments[2], "global") ? RTLD_LOCAL : RTLD_GLOBAL;
  void *python = dlopen(arguments[1], RTLD_NOW | scope);
  REQUIRE(python);
  // The first case finds the interpreter before it is initialised, the second once it runs.
  if (scope == RTLD_GLOBAL) require_native();

  for (int round = 0; round < 2; round++) {
    CALL(void, "Py_Initialize");
    // A PyMethodDef with METH_NOARGS. Its NULL result raises the error that the script expects.
    static struct { char *name; void *function; int flags; char *doc; } method = {"take", take_stack, 4};
    void *take = CALL(void *, "PyCFunction_NewEx", &method, NULL, NULL);
    REQUIRE(CALL(int, "PySys_SetObject", "take", take) == 0);
    const char *script = "import sys\ntry:\n  sys.take()\nexcept SystemError:\n  pass\n";
    REQUIRE(CALL(int, "PyRun_SimpleString", script) == 0);
    REQUIRE(strcmp(seen, "<string>\t<module>\t3\t0\n") == 0);
    require_native();
    CALL(void, "Py_Finalize");
    require_native();
  }
  REQUIRE(strcmp(probe_warnings(), "") == 0);
}
