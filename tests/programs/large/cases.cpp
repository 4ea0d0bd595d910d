// One block takes more than half of a 192 MiB device. It has a neighbour at each end, and an odd size.
#include "../verdicts/helpers.h"

constexpr long EVEN_SIZE = 100 << 20, SIZE = EVEN_SIZE + 77, STEP = 4099;
static CUdeviceptr before, large, after;

static void makeBlocks(long size = SIZE) {
  before = take(segment(56 * PAGE));
  large = take(before + BYTES, size);
  after = take(large + (size + BYTES - 1) / BYTES * BYTES);
}

template <class... Arguments> static void run(const char* kernel, Arguments... arguments) {
  launch(function(module, kernel), 1, 1, nullptr, arguments...);
}

static void verify() {
  run("sum", large, SIZE, STEP, after);
  download<long>(after, 1);
}

static void throughTable(long at) {
  makeBlocks();
  CUdeviceptr pointers[] = {after, large};
  CHECK(cuMemcpyHtoD_v2(before, pointers, sizeof pointers));
  run("write_through", before, at);
  verify();
}

// The block needs no slack. The last launch goes this many words beyond its index.
static void followIndex(long beyond) {
  makeBlocks(EVEN_SIZE);
  for (long last : {0L, 0L, 0L, beyond}) {
    CHECK(cuMemsetD8_v2(large, 0, 8));
    run("follow_index", large, last);
  }
  download<long>(large, 1);
}

const std::map<std::string, std::function<void()>> CASES = {
    {"correct", [] {
       makeBlocks();
       for (int step = 0; step < 2; step++) {
         run("stir", large, SIZE, STEP);
         set(before);
         verify();
         run("write_at", large, SIZE - 1, before);
         CHECK(cuMemsetD8_v2(large + 5 * STEP * 4096, 9, 1));
         run("read_at", large, 0L);
         download<char>(large + SIZE - 2 * STEP, 2 * STEP);
       }
       verify();
       CHECK(cuMemFree_v2(before));
       makeBlocks();
       verify();
     }},
    {"write_past_end", [] { makeBlocks(), run("write_at", large, SIZE, after); }},
    {"two_overruns", [] { makeBlocks(), run("write_at", large, SIZE, after), run("read_at", large, SIZE); }},
    {"write_before_start", [] { makeBlocks(), run("write_at", large, -1L, after); }},
    {"write_far_past_end", [] { makeBlocks(), run("write_at", large, SIZE + 3 * long(PAGE), after); }},
    {"read_past_end", [] { makeBlocks(), verify(), run("read_at", large, SIZE); }},
    {"read_before_start", [] { makeBlocks(), run("read_at", large, -1L); }},
    {"small_block_overrun", [] { makeBlocks(), run("sum", large, SIZE, STEP, before + BYTES - 4); }},
    {"freed_beside_large", [] { makeBlocks(), give(after), run("write_at", large, 0L, after); }},
    {"table_in_bounds", [] { throughTable(SIZE - 1); }},
    {"table_past_end", [] { throughTable(SIZE); }},
    {"whole_vector_read", [] { makeBlocks(), run("read_vector", large, SIZE + 2, after); }},
    {"even_in_bounds", [] { followIndex(EVEN_SIZE / 8 - 1); }},
    {"even_past_end", [] { followIndex(EVEN_SIZE / 8); }},
    {"even_before_start", [] { followIndex(-1); }},
    {"stale_word", [] {
       makeBlocks();
       CUdeviceptr end = large + SIZE - 1;
       struct { CUdeviceptr bytes, stale; } given = {large + 1, end};
       run("write_with_stale", given, unsigned(large + 1));
     }},
};
