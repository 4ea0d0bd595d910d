// Bugs that a pool hides, and correct programs that look like them. argv[2] picks one.
#include "pool.h"

#include <functional>
#include <map>
#include <string>

static CUmodule module;
static CUstream stream;

template <typename... Arguments>
static void run(const char* kernel, Arguments... arguments) {
  kit::launch(kit::function(module, kernel), 1, 1, stream, arguments...);
}

static void show(CUdeviceptr values, size_t count = 1) {
  CHECK(cuCtxSynchronize());
  std::printf("%d\n", kit::download<int>(values, count).back());
}

struct Span {
  int count;
  CUdeviceptr data;
};

struct __attribute__((packed)) Packed {
  int count;
  CUdeviceptr data;
};

struct TwoWords {
  CUdeviceptr data, other;
};

static CUgraphExec capture(const std::function<void()>& work) {
  CUgraph graph;
  CUgraphExec executable;
  stream = kit::createStream();
  CHECK(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  work();
  CHECK(cuStreamEndCapture(stream, &graph));
  CHECK(cuGraphInstantiateWithFlags(&executable, graph, 0));
  return executable;
}

// A block is used on one stream, freed, and used again on another. `order` may come between.
static void reuse(Pool& pool, const std::function<void(CUstream, CUstream)>& order) {
  CUstream side = kit::createStream(), main = kit::createStream();
  CUdeviceptr source = pool.take(400), target = pool.take(400);
  stream = side;
  run("copy", source, 0L, target, 100);
  pool.give(source);
  order(side, main);
  stream = main;
  run("fill", pool.takeAt(source, 200), 0L, 50, 0);
  show(target);
}

// Large enough for its copies to stay in their slots.
static const size_t LARGE = 256 << 10;

// Repeats some work until the guard has come to trust its copies. Meeting a new kernel settles that.
static void warmUp(Pool& pool, const std::function<void()>& work) {
  for (int i = 0; i < 4; i++) work();
  run("touch", pool.take(256), 0);
  for (int i = 0; i < 2; i++) work();
}

// `spoil` makes the first index -1. A copy that was out of date would hide the overrun that follows.
static void spoilIndex(Pool& pool, const std::function<void(CUdeviceptr, bool)>& spoil) {
  CUdeviceptr index = pool.take(LARGE), target = pool.take(LARGE);
  warmUp(pool, [&] { spoil(index, false), run("scatter_one", index, target); });
  spoil(index, true);
  run("scatter_one", index, target);
}

static const std::map<std::string, void (*)(Pool&)> PROGRAMS = {
  {"write-after", [](Pool& pool) {
    CUdeviceptr block = pool.take(1024), neighbour = pool.take(400);
    run("increment", block, 260);  // line of write-after
    show(neighbour);
  }},
  {"write-before", [](Pool& pool) {
    CUdeviceptr neighbour = pool.take(512), block = pool.take(400);
    run("fill", block, -2L, 4, 7);
    show(neighbour, 128);
  }},
  {"write-one-byte", [](Pool& pool) { run("set_byte", pool.take(21), 21, 0x5a); }},
  {"read-after", [](Pool& pool) { run("touch", pool.take(4000), 1000); }},
  {"read-before", [](Pool& pool) {
    pool.take(512);
    run("touch", pool.take(4000), -1);
  }},
  {"read-slack", [](Pool& pool) {
    CUdeviceptr source = pool.take(20), target = pool.take(64);
    run("copy", source, 0L, target, 6);
    show(target, 6);
  }},
  {"far-before", [](Pool& pool) {
    pool.take(3 << 20);
    run("touch", pool.take(400), -(3 << 18));
  }},
  {"in-struct", [](Pool& pool) { run("increment_span", Span{104, pool.take(400)}); }},
  {"in-packed-struct", [](Pool& pool) { run("increment_packed", Packed{104, pool.take(400)}); }},
  {"into-argument", [](Pool& pool) {
    CUdeviceptr target = pool.take(512), source = pool.take(1024);
    run("fill", source, 0L, 256, 3);
    run("copy", source, 8L, target, 132);
    show(source);
  }},
  {"read-into-output", [](Pool& pool) {
    CUdeviceptr source = pool.take(512), target = pool.take(1024);
    run("fill", source, 0L, 128, 3);
    run("difference", source, target, 200);
    show(target, 200);
  }},
  {"write-into-index", [](Pool& pool) {
    CUdeviceptr index = pool.take(512), target = pool.take(1024);
    run("fill", index, 0L, 128, -1);
    run("scatter_one", index, target);
  }},
  {"slack-as-mask", [](Pool& pool) { run("count_set", pool.take(1000), kit::allocatePinned<int>(1), 1001); }},
  {"slack-as-index", [](Pool& pool) {
    CUdeviceptr table = pool.take(64), index = pool.take(404);
    run("gather", table, index, pool.take(1024), 102);
  }},
  {"slack-in-nondeterminism", [](Pool& pool) {
    CUdeviceptr values = pool.take(404);
    run("stamped_sum", values, pool.take(16), 102);
  }},
  {"both-ends", [](Pool& pool) {
    pool.take(100);
    CUdeviceptr source = pool.take(400);
    run("copy", source, -1L, pool.take(1024), 102);
  }},
  {"in-graph", [](Pool& pool) {
    CUdeviceptr block = pool.take(400);
    CUgraphExec graph = capture([&] { run("increment", block, 100), run("fill", block, 0L, 104, 1); });
    CHECK(cuGraphLaunch(graph, stream));
    show(block);
  }},
  {"late-and-repeated", [](Pool& pool) {
    CUdeviceptr block = pool.take(400), other = pool.take(800);
    for (int step = 0; step < 40; step++) run("increment", block, step < 30 ? 100 : 104);
    run("fill", other, 0L, 204, 1);
    show(block, 128);
  }},
  {"index-from-kernel", [](Pool& pool) {
    spoilIndex(pool, [](CUdeviceptr index, bool isBad) { run("fill", index, 0L, 1, -isBad); });
  }},
  {"index-from-upload", [](Pool& pool) {
    spoilIndex(pool, [](CUdeviceptr index, bool isBad) {
      if (isBad) CHECK(cuMemcpyHtoD_v2(index, "\xff\xff\xff\xff", 4));
    });
  }},
  {"index-from-fill", [](Pool& pool) {
    spoilIndex(pool, [](CUdeviceptr index, bool isBad) { if (isBad) CHECK(cuMemsetD8_v2(index, 255, 4)); });
  }},
  {"index-from-middle", [](Pool& pool) {
    CUdeviceptr block = pool.take(LARGE), target = pool.take(LARGE), index = block + 5004;
    warmUp(pool, [&] { run("scatter_one", index, target); });
    CHECK(cuMemsetD8_v2(index, 255, 4));
    CHECK(cuMemsetD8_v2(block + 9000, 0, 4));
    run("scatter_one", index, target);
  }},
  {"index-from-table", [](Pool& pool) {
    CUdeviceptr table = pool.take(256);
    spoilIndex(pool, [&](CUdeviceptr index, bool isBad) {
      if (!isBad) return;
      CHECK(cuMemcpyHtoD_v2(table, &index, sizeof index));
      run("decrement_through", table);
    });
  }},
  {"index-from-other-block", [](Pool& pool) {
    CUdeviceptr spare = pool.take(LARGE);
    spoilIndex(pool, [&](CUdeviceptr index, bool isBad) {
      if (!isBad) return run("fill", spare, 0L, 1, 0);
      pool.give(spare), pool.give(index);
      run("fill", pool.takeAt(spare, 2 * LARGE), long(LARGE / 4), 1, -1);
      pool.give(spare);
      pool.takeAt(index, LARGE);
    });
  }},
  {"index-from-address", [](Pool& pool) {
    // Only in place is the index where it was, so the shadow runs write 0.
    spoilIndex(pool, [](CUdeviceptr index, bool isBad) {
      run("mark_if_at", index, ~index, isBad ? -1 : 1);
    });
  }},
  {"past-segment", [](Pool&) {
    CUdeviceptr allocation = kit::allocate(400);
    run("increment", allocation, 104);
    show(allocation);
  }},
  {"after-free", [](Pool& pool) {
    pool.take(512);
    CUdeviceptr block = pool.take(400);
    pool.give(block);
    run("increment", block, 100);
    show(pool.takeAt(block, 400));
  }},
  {"after-free-twice", [](Pool& pool) {
    CUdeviceptr block = pool.take(400);
    pool.give(block);
    run("difference", block, block, 100);
    show(pool.takeAt(block, 400));
  }},
  {"stale-graph-copy", [](Pool& pool) {
    CUdeviceptr source = pool.take(400), target = pool.take(400);
    CUgraphExec graph = capture([&] { CHECK(cuMemcpyDtoDAsync_v2(target, source, 400, stream)); });
    pool.give(source);
    pool.takeAt(source, 512);
    CHECK(cuGraphLaunch(graph, stream));
  }},
  {"stale-graph", [](Pool& pool) {
    CUdeviceptr block = pool.take(400);
    CUgraphExec graph = capture([&] { run("increment", block, 100); });
    CHECK(cuGraphLaunch(graph, stream));
    pool.give(block);
    pool.takeAt(block, 512);
    CHECK(cuGraphLaunch(graph, stream));
    show(block);
  }},
  {"fault", [](Pool& pool) {
    CUdeviceptr block = pool.take(400);
    run("increment", block, 100);
    run("fill", block, 1L << 40, 1, 1);
    for (int i = 0; i < 5; i++) kit::tryLaunch(kit::function(module, "increment"), 1, 1, stream, block, 1);
    CHECK(cuCtxSynchronize());
  }},
  {"assertion", [](Pool& pool) {
    run("demand", pool.take(4));
    CHECK(cuCtxSynchronize());
  }},
  {"race", [](Pool& pool) { reuse(pool, [](CUstream, CUstream) {}); }},
  {"uninitialized", [](Pool&) {
    CUdeviceptr unread = kit::allocate(400), partial = kit::allocate(400), target = kit::allocate(400);
    run("fill", unread, 0L, 10, 1);
    run("fill", partial, 0L, 90, 1);
    run("copy", partial, 0L, target, 100);
    run("increment", target, 100);
    show(target, 100);
  }},

  {"half-stale", [](Pool& pool) {
    CUdeviceptr block = pool.take(400), old = pool.take(1200);
    for (int i = 0; i < 3; i++) run("use_step", TwoWords{block, old + 256});
    show(block);
  }},
  {"count-beside-view", [](Pool& pool) {
    CUdeviceptr block = pool.take(400), old = pool.take(1200) + 256;
    for (int i = 0; i < 3; i++) run("use_count", TwoWords{block + 16, old}, unsigned(old));
    show(block);
  }},
  {"late-loop-count", [](Pool& pool) {
    CUdeviceptr block = pool.take(400), old = pool.take(1200) + 256;
    for (CUdeviceptr word : {CUdeviceptr(7), CUdeviceptr(7), old, old}) {
      run("loop_to_count", TwoWords{block + 16, word}, unsigned(word), 0);
    }
    show(block);
  }},
  {"loop-count-after-view", [](Pool& pool) {
    CUdeviceptr block = pool.take(512), old = pool.take(1024) + 256;
    run("loop_to_count", TwoWords{block, old}, unsigned(old), 0);
    run("loop_to_count", TwoWords{block + 16, 7}, 7u, 0);
    run("use_step", TwoWords{block, 256});
    run("loop_to_count", TwoWords{block + 16, old}, unsigned(old), 0);
    show(block);
  }},
  {"stall-with-view", [](Pool& pool) {
    CUdeviceptr block = pool.take(512);
    run("stall_once", TwoWords{block + 16, 7});
    show(block);
  }},
  {"slow-with-view", [](Pool& pool) {
    CUdeviceptr block = pool.take(512);
    run("loop_to_count", TwoWords{block + 16, 7}, 7u, 5500);
    show(block);
  }},
  {"stale-words", [](Pool& pool) {
    CUdeviceptr block = pool.take(400), freed = pool.take(400);
    pool.give(freed);
    run("use_step", TwoWords{block, freed});
    show(block);
  }},
  {"end-pointers", [](Pool& pool) {
    CUdeviceptr first = pool.take(512), second = pool.take(512), freed = pool.take(400), odd = pool.take(400);
    pool.give(freed);
    for (CUdeviceptr begin : {first, second}) run("increment_range", begin, begin + 512);
    run("increment_range", odd, odd + 400);
    show(first, 256);
  }},
  {"reverse-iterator", [](Pool& pool) {
    CUdeviceptr source = pool.take(512);
    pool.take(1024);
    run("reverse", source + 512, pool.take(512), 128);
  }},
  {"one-based", [](Pool& pool) {
    CUdeviceptr first = pool.take(100), second = pool.take(400);
    run("increment", first, 25);
    run("fill", second - 4, 1L, 100, 1);
  }},
  {"pointer-table", [](Pool& pool) {
    CUdeviceptr table = pool.take(16), first = pool.take(4), second = pool.take(4);
    run("increment_through", table, 0);
    run("make_table", table, first, second);
    for (int i = 0; i < 3; i++) run("increment_through", table, 2);
    show(first, 129);
  }},
  {"alignment", [](Pool& pool) {
    CUdeviceptr block = pool.take(400);
    for (int i = 0; i < 3; i++) run("need_alignment", block);
    show(block);
  }},
  {"harmless-slack-read", [](Pool& pool) { run("touch", pool.take(20), 7); }},
  {"hidden-global", [](Pool& pool) {
    CUdeviceptr block = pool.take(4);
    for (int i = 0; i < 3; i++) run("count_calls", block);
    show(block);
  }},
  {"hidden-global-later", [](Pool& pool) {
    CUdeviceptr block = pool.take(256);
    for (int i = 0; i < 6; i++) run("count_calls_if", block, int(i > 3));
    show(block);
  }},
  {"large-pointer-table", [](Pool& pool) {
    CUdeviceptr table = pool.take(LARGE), first = pool.take(LARGE), second = pool.take(LARGE);
    warmUp(pool, [&] { run("increment_through", table, 0), run("increment", first, 1); });
    for (int i = 0; i < 4; i++) run("make_table", table, first, second), run("increment_through", table, 2);
    show(first);
  }},
  {"pointer-in-constant", [](Pool& pool) {
    CUdeviceptr counter = pool.take(4), target = pool.take(4), constant;
    CHECK(cuModuleGetGlobal_v2(&constant, nullptr, module, "hidden"));
    CHECK(cuMemcpyHtoD_v2(constant, &counter, sizeof counter));
    for (int i = 0; i < 3; i++) run("count_hidden", target);
    show(target);
  }},
  {"handshake", [](Pool&) {
    volatile int* flag = kit::allocatePinned<int>(1);
    for (int i = 0; i < 3; i++) {
      *flag = 0;
      run("await_host", flag);
      *flag = 1;
      CHECK(cuCtxSynchronize());
    }
  }},
  {"reuse-after-event", [](Pool& pool) {
    reuse(pool, [](CUstream side, CUstream main) {
      CUevent done = kit::createEvent();
      CHECK(cuEventRecord(done, side));
      CHECK(cuStreamWaitEvent(main, done, 0));
    });
  }},
  {"reuse-after-query", [](Pool& pool) {
    reuse(pool, [](CUstream side, CUstream) { while (cuStreamQuery(side) != CUDA_SUCCESS) {} });
  }},
  {"reuse-of-stale-word", [](Pool& pool) {
    CUdeviceptr block = pool.take(400), unused = pool.take(400);
    stream = kit::createStream();
    run("use_step", TwoWords{block, unused});
    pool.give(unused);
    stream = kit::createStream();
    run("increment", pool.takeAt(unused, 400), 100);
    show(block);
  }},
  {"unwritten-and-unread", [](Pool&) {
    CUdeviceptr partial = kit::allocate(400), target = kit::allocate(400);
    run("fill", partial, 0L, 90, 1);
    run("copy", partial, 0L, target, 100);
    show(target, 90);
  }},

  {"nondeterministic", [](Pool& pool) {
    CUdeviceptr time = pool.take(8), derived = pool.take(8), steady = pool.take(8);
    CHECK(cuMemcpyHtoD_v2(steady, "12345678", 8));
    run("stamp", time);
    run("copy", time, 0L, derived, 2);
    run("increment", steady, 2);
    show(derived, 2);
    show(steady, 2);
  }},
  {"nondeterministic-async", [](Pool& pool) {
    CUdeviceptr time = pool.take(8);
    run("stamp", time);
    CHECK(cuMemcpyDtoHAsync_v2(kit::allocatePinned<long>(1), time, 8, stream));
    CHECK(cuStreamSynchronize(stream));
  }},
  {"nondeterministic-loop", [](Pool& pool) {
    CUdeviceptr time = pool.take(8), sum = pool.take(8), steady = pool.take(8);
    run("stamp", time);
    for (int i = 0; i < 50; i++) run("difference", time, sum, 2), show(sum, 2);
    CHECK(cuMemcpyHtoD_v2(steady, "12345678", 8));
    run("increment", steady, 2);
    show(steady, 2);
  }},
  {"two-sizes", [](Pool& pool) {
    CUdeviceptr small = pool.take(400), large = pool.take(3 << 20);
    run("increment", small, 100);
    run("increment", large, 100);
    run("copy", small, 0L, large, 100);
    show(large);
  }},
  {"scale", [](Pool& pool) {
    CUdeviceptr block = pool.take(400);
    run("fill", block, 0L, 100, 3);
    for (int i = 0; i < 2; i++) run("scale", block, 100);
    show(block, 100);
  }},
};

int main(int, char** argv) {
  kit::start();
  module = kit::loadKernels(argv);
  Pool pool;
  PROGRAMS.at(argv[2])(pool);
  CHECK(cuCtxSynchronize());
}
