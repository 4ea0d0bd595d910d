#include "kernel.h"

extern "C" __global__ void set(int* target, int value) { target[kit::threadNumber()] = value; }
KIT_EXPORT(set);

// Running it twice, or on shifted bytes, gives another result.
extern "C" __global__ void stir(unsigned char* bytes, long count, long step) {
  for (long at = 0; at < count; at += step) bytes[at] = bytes[at] * 3 + at % 251 + 1;
  bytes[count - 1] += 5;
}
KIT_EXPORT(stir);

extern "C" __global__ void sum(const unsigned char* bytes, long count, long step, long* total) {
  *total = bytes[count - 1];
  for (long at = 0; at < count; at += step) *total = *total * 31 % 1000003 + bytes[at];
}
KIT_EXPORT(sum);

extern "C" __global__ void write_at(char* bytes, long at, int* other) { bytes[at] = 7 + *other; }
KIT_EXPORT(write_at);

// What it reads has no effect, and it changes the block that it reads.
extern "C" __global__ void read_at(volatile char* bytes, long at) { bytes[1] += 1 + (bytes[at] & 0); }
KIT_EXPORT(read_at);

// Its first run leaves an index that a second would use far out of bounds.
extern "C" __global__ void follow_index(volatile long* words, long beyond) {
  words[words[0] + beyond] = 1;
  words[0] = 1L << 30;
}
KIT_EXPORT(follow_index);

extern "C" __global__ void write_through(char** table, long at) { table[1][at] += 1; }
KIT_EXPORT(write_through);

extern "C" __global__ void read_vector(const char* bytes, long at, int* result) {
  kit::requireAligned(bytes, 16);
  *result = static_cast<const volatile char*>(bytes)[at] & 0;
}
KIT_EXPORT(read_vector);

// The second half of the word that holds `at` is stale, and makes it look like a pointer into the block.
struct Stale {
  char* bytes;
  unsigned at, padding;
};
extern "C" __global__ void write_with_stale(Stale given, unsigned base) { given.bytes[given.at - base] = 1; }
KIT_EXPORT(write_with_stale);
