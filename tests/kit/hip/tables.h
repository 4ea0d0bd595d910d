// How a call goes through the test runtime: from its export to a slot of AMD's own table, and on to
// its body. `SLOT(hipFree) = body;` makes all three. Slots that get none stay null.
#pragma once

#include "amd.h"

// A table that a later runtime has added to.
struct LongerTable : HipDispatchTable {
  hipError_t (*hipFutureCall_fn)(long, long, long, long, long, long, long, long*);
};

// The first use fills a table, and offers it.
LongerTable& runtimeTable();
HipCompilerDispatchTable& compilerTable();

// What comes before and after each body.
int enter();
hipError_t leave(int status);

template <auto slot, typename Function>
struct Call;

template <auto slot, typename Result, typename... Arguments>
struct Call<slot, Result (*)(Arguments...)> {
  static inline int (*body)(Arguments...);
  static Result run(Arguments... arguments) {
    const int status = enter();
    return leave(status ? status : body(arguments...));
  }
  static Result dispatch(Arguments... arguments) { return (runtimeTable().*slot)(arguments...); }
  static Result dispatchForCompiler(Arguments... arguments) {
    return (compilerTable().*slot)(arguments...);
  }
};

#define CALL(table, name) \
  Call<&std::remove_reference_t<decltype(table)>::name##_fn, decltype(table.name##_fn)>

#define EXPORT(symbol, function)                                                   \
  [[gnu::used]] static auto symbol##_entry asm(#symbol "_entry") = function;       \
  asm(".pushsection .text.exports, \"ax\"\n.globl " #symbol "\n.type " #symbol     \
      ", @function\n" #symbol ": jmp *" #symbol "_entry(%rip)\n.popsection")

// A slot that holds its function as it is.
#define PLAIN_SLOT(name)                      \
  EXPORT(name, &CALL(table, name)::dispatch); \
  table.name##_fn

#define COMPILER_SLOT(name)                              \
  EXPORT(name, &CALL(table, name)::dispatchForCompiler); \
  table.name##_fn

#define SLOT(name)                           \
  PLAIN_SLOT(name) = CALL(table, name)::run; \
  CALL(table, name)::body

// The driver's call takes the same arguments, or only the first of them.
#define SAME(name, call) \
  SLOT(name) = reinterpret_cast<decltype(CALL(table, name)::body)>(gtraceTestFind(#call))
