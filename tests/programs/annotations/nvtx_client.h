// The client's half of NVTX 3's injection protocol, as little of it as a tool can tell apart.
#pragma once

#include <dlfcn.h>

#include <cstdint>
#include <cstdlib>

namespace nvtx {

enum Module { CORE = 1, DOMAINS = 5 };
enum MessageType { NARROW = 1, WIDE = 2, REGISTERED = 3 };
constexpr unsigned SLOTS = 16;

struct Attributes {
  uint16_t version = 3, bytes = sizeof(Attributes);
  uint32_t category = 0, colourType = 0, colour = 0, payloadType = 0, reserved = 0;
  uint64_t payload = 0;
  int32_t messageType;
  const void* message;
  Attributes(MessageType type, const void* message) : messageType(type), message(message) {}
};

struct Callbacks {
  size_t bytes;
  int (*getSlots)(int module, void**** slots, unsigned* count);
};

inline void* functions[DOMAINS + 1][SLOTS];

inline int getSlots(int module, void**** slots, unsigned* count) {
  static void** pointers[DOMAINS + 1][SLOTS];
  for (unsigned id = 1; id < SLOTS; id++) pointers[module][id] = &functions[module][id];
  *slots = pointers[module];
  *count = SLOTS;
  return 1;
}

inline const Callbacks* getTable(uint32_t id) {
  static const Callbacks callbacks = {sizeof callbacks, getSlots};
  return id == 1 ? &callbacks : nullptr;
}

// Returns whether a tool has attached.
inline bool attach() {
  const char* path = std::getenv("NVTX_INJECTION64_PATH");
  void* tool = path ? dlopen(path, RTLD_LAZY) : nullptr;
  void* entry = tool ? dlsym(tool, "InitializeInjectionNvtx2") : nullptr;
  return entry && reinterpret_cast<int (*)(decltype(getTable))>(entry)(getTable);
}

template <typename Result, typename... Arguments>
Result call(Module module, unsigned id, Arguments... arguments) {
  return reinterpret_cast<Result (*)(Arguments...)>(functions[module][id])(arguments...);
}

inline uint64_t start(const Attributes& name) { return call<uint64_t>(CORE, 4, &name); }
inline uint64_t start(const char* name) { return call<uint64_t>(CORE, 5, name); }
inline uint64_t start(const wchar_t* name) { return call<uint64_t>(CORE, 6, name); }
inline void end(uint64_t range) { call<void>(CORE, 7, range); }
inline int push(const Attributes& name) { return call<int>(CORE, 8, &name); }
inline int push(const char* name) { return call<int>(CORE, 9, name); }
inline int push(const wchar_t* name) { return call<int>(CORE, 10, name); }
inline int pop() { return call<int>(CORE, 11); }

// Closes a range through the extension for payloads, which has a table of its own.
inline int popWithPayload(void* domain) {
  void* slots[63] = {};
  struct {
    size_t id, count;
    void** slots;
  } segment = {0, 63, slots};
  struct {
    uint16_t version = 3, bytes = 40, module = 2, compatibility = 0x103;
    size_t segmentCount = 1;
    void* segments;
  } extension;
  extension.segments = &segment;
  void* tool = dlopen(std::getenv("NVTX_INJECTION64_PATH"), RTLD_LAZY);
  reinterpret_cast<int (*)(void*)>(dlsym(tool, "InitializeInjectionNvtxExtension"))(&extension);
  return reinterpret_cast<int (*)(void*, void*, size_t)>(slots[4])(domain, nullptr, 0);
}

struct Domain {
  void* handle;
  Domain(const char* name) : handle(call<void*>(DOMAINS, 12, name)) {}
  Domain(const wchar_t* name) : handle(call<void*>(DOMAINS, 13, name)) {}
  uint64_t start(const Attributes& name) { return call<uint64_t>(DOMAINS, 2, handle, &name); }
  void end(uint64_t range) { call<void>(DOMAINS, 3, handle, range); }
  int push(const Attributes& name) { return call<int>(DOMAINS, 4, handle, &name); }
  int pop() { return call<int>(DOMAINS, 5, handle); }
  void* intern(const char* name) { return call<void*>(DOMAINS, 10, handle, name); }
  void* intern(const wchar_t* name) { return call<void*>(DOMAINS, 11, handle, name); }
};

}  // namespace nvtx
