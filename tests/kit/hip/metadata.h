// Part of kernel_host.h: the note in which AMD's code objects describe a kernel, as MessagePack.
// As in theirs, a hidden argument follows the kernel's own.
#pragma once

namespace kit {

struct Note {
  uint32_t nameBytes = 7, descriptionBytes = sizeof description, type = 32;
  char name[8] = "AMDGPU";
  unsigned char description[1024] = {};
};

class NoteWriter {
  Note note;
  size_t end = 0;

  constexpr void byte(unsigned value) { note.description[end++] = value; }
  constexpr void map(unsigned pairs) { byte(0x80 | pairs); }
  constexpr void list(unsigned items) { byte(0xdc), byte(0), byte(items); }
  constexpr void number(unsigned value) { byte(0xcd), byte(value >> 8), byte(value & 255); }
  constexpr void text(const char* value) {
    byte(0xd9), byte(__builtin_strlen(value));
    while (*value) byte(*value++);
  }
  constexpr void argument(Parameter place, const char* kind) {
    map(3), text(".offset"), number(place.offset), text(".size"), number(place.bytes);
    text(".value_kind"), text(kind);
  }

 public:
  template <typename... Types>
  constexpr Note describe(const char* name, void (*)(Types...)) {
    map(1), text("amdhsa.kernels"), list(1);
    map(2), text(".name"), text(name), text(".args"), list(sizeof...(Types) + 1);
    uint32_t used = 0;
    for (size_t at = 0; at < sizeof...(Types); at++) {
      const Parameter place = layout<Types...>.parameters[at];
      argument(place, "by_value");
      used = place.offset + place.bytes;
    }
    argument({(used + 7) / 8 * 8, 4}, "hidden_block_count_x");
    return note;
  }
};

}  // namespace kit
