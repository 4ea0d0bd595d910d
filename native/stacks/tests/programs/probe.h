// The interface of examples/probe.rs.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

unsigned probe_current(void);
const char *probe_describe(unsigned id);
const char *probe_warnings(void);

#define REQUIRE(condition)                                            \
  do {                                                                \
    if (!(condition)) {                                               \
      fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #condition); \
      _Exit(1);                                                       \
    }                                                                 \
  } while (0)
