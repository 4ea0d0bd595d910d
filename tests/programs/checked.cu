// Correct kernels for the programs that test the checks. Each runs as one thread.
#include <cstdio>
#include <cstdlib>

#include "kernel.h"

struct Span {
  int count;
  int* data;
};

// `step` shares its word with the top of an old pointer, as a field in a reused struct does.
struct HalfStale {
  int* data;
  unsigned char step, stale[7];
};

struct __attribute__((packed)) Packed {
  int count;
  int* data;
};

__device__ int calls;
__constant__ int* hidden;

extern "C" __global__ void fill(int* target, long first, int count, int value) {
  for (long i = first; i < first + count; i++) target[i] = value;
}
KIT_EXPORT(fill);

extern "C" __global__ void copy(const int* source, long first, int* target, int count) {
  for (int i = 0; i < count; i++) target[i] = source[first + i];
}
KIT_EXPORT(copy);

extern "C" __global__ void set_byte(unsigned char* target, int index, int value) {
  target[index] = value;
}
KIT_EXPORT(set_byte);

extern "C" __global__ void touch(const volatile int* source, int index) { (void)source[index]; }
KIT_EXPORT(touch);

extern "C" __global__ void increment(int* values, int count) {
  for (int i = 0; i < count; i++) values[i]++;
}
KIT_EXPORT(increment);

extern "C" __global__ void increment_span(Span span) {
  for (int i = 0; i < span.count; i++) span.data[i]++;
}
KIT_EXPORT(increment_span);

extern "C" __global__ void increment_packed(Packed span) {
  for (int i = 0; i < span.count; i++) span.data[i]++;
}
KIT_EXPORT(increment_packed);

extern "C" __global__ void increment_range(int* begin, int* end) {
  while (begin != end) ++*begin++;
}
KIT_EXPORT(increment_range);

extern "C" __global__ void increment_through(int** table, int count) {
  for (int i = 0; i < count; i++) ++*table[i];
}
KIT_EXPORT(increment_through);

extern "C" __global__ void decrement_through(int** table) { --**table; }
KIT_EXPORT(decrement_through);

extern "C" __global__ void mark_if_at(int* target, unsigned long inverted, int value) {
  *target = (unsigned long)target == ~inverted ? value : 0;
}
KIT_EXPORT(mark_if_at);

extern "C" __global__ void make_table(int** table, int* first, int* second) {
  table[0] = first;
  table[1] = second;
}
KIT_EXPORT(make_table);

extern "C" __global__ void use_step(HalfStale arguments) {
  arguments.data[arguments.step * 100000L]++;
}
KIT_EXPORT(use_step);

// `count` shares its word with the top of an old pointer, and `view` points into the middle of a block.
struct ViewAndCount {
  int* view;
  unsigned count, padding;
};
extern "C" __global__ void use_count(ViewAndCount given, unsigned expected) {
  given.view[given.count == expected ? 0 : 1L << 40]++;
}
KIT_EXPORT(use_count);

// It never ends if `count` has changed.
extern "C" __global__ void loop_to_count(ViewAndCount given, unsigned expected, int milliseconds) {
  for (int i = 0; i < milliseconds / 100 || given.count != expected; i++) kit::sleep(100000);
  given.view[0]++;
}
KIT_EXPORT(loop_to_count);

// It is held up for 6 s, as on a busy GPU, if it can remove the file that STALL_ONCE names.
extern "C" __global__ void stall_once(ViewAndCount given) {
#ifndef __CUDACC__
  const char* path = getenv("STALL_ONCE");
  if (path && remove(path) == 0) kit::sleep(6'000'000);
#endif
  given.view[0]++;
}
KIT_EXPORT(stall_once);

extern "C" __global__ void need_alignment(int* values) {
  kit::requireAligned(values, 128);
  values[0]++;
}
KIT_EXPORT(need_alignment);

extern "C" __global__ void count_calls(int* target) { *target = ++calls; }
KIT_EXPORT(count_calls);

extern "C" __global__ void count_calls_if(int* target, int step) { *target = calls += step; }
KIT_EXPORT(count_calls_if);

extern "C" __global__ void count_hidden(int* target) { *target = ++*hidden; }
KIT_EXPORT(count_hidden);

extern "C" __global__ void stamp(long long* target) { *target = kit::clock(); }
KIT_EXPORT(stamp);

extern "C" __global__ void demand(const int* value) { KIT_ASSERT(*value > 0); }
KIT_EXPORT(demand);

extern "C" __global__ void scale(int* values, int count) {
#ifndef FACTOR
#define FACTOR 2
#endif
  for (int i = 0; i < count; i++) values[i] *= FACTOR;
}
KIT_EXPORT(scale);

extern "C" __global__ void difference(const int* source, int* target, int count) {
  for (int i = 0; i < count; i++) target[i] = source[i] + i;
}
KIT_EXPORT(difference);

extern "C" __global__ void count_set(const unsigned char* mask, int* total, int count) {
  for (int i = 0; i < count; i++) *total += mask[i] != 0;
}
KIT_EXPORT(count_set);

extern "C" __global__ void gather(const int* table, const int* index, int* target, int count) {
  for (int i = 0; i < count; i++) target[i] = table[index[i]];
}
KIT_EXPORT(gather);

extern "C" __global__ void scatter_one(const int* index, int* target) { target[*index] = 1; }
KIT_EXPORT(scatter_one);

extern "C" __global__ void stamped_sum(const int* values, long long* result, int count) {
  *result = kit::clock();
  for (int i = 0; i < count; i++) *result += values[i];
}
KIT_EXPORT(stamped_sum);

extern "C" __global__ void reverse(const int* end, int* target, int count) {
  for (int i = 0; i < count; i++) target[i] = end[-1 - i];
}
KIT_EXPORT(reverse);

// Waits for the host for up to half a second, and says 2 if it gave up.
extern "C" __global__ void await_host(volatile int* flag) {
  for (int i = 0; i < 500 && *flag == 0; i++) kit::sleep(1000);
  if (*flag == 0) *flag = 2;
}
KIT_EXPORT(await_host);
