// Device memory: mapped by hand, pooled, pitched, in modules, and in another process.
#include <sys/wait.h>
#include <unistd.h>

#include <numeric>

#include "common.h"

namespace {

constexpr size_t PAGE = 2 << 20;

CUmemGenericAllocationHandle createPage() {
  CUmemAllocationProp properties = {
      CU_MEM_ALLOCATION_TYPE_PINNED, 0, {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
  CUmemGenericAllocationHandle page;
  CHECK(cuMemCreate(&page, PAGE, &properties, 0));
  return page;
}

void mapPage(CUdeviceptr address, CUmemGenericAllocationHandle page) {
  CUmemAccessDesc access = {{CU_MEM_LOCATION_TYPE_DEVICE, 0}, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  CHECK(cuMemMap(address, PAGE, 0, page, 0));
  CHECK(cuMemSetAccess(address, PAGE, &access, 1));
}

void mappings() {
  CUdeviceptr base;
  CHECK(cuMemAddressReserve(&base, 8 * PAGE, 0, 0, 0));
  CUdeviceptr alias = base + 4 * PAGE, moved = base + 6 * PAGE, seam = base + PAGE - BYTES / 2;
  CUmemGenericAllocationHandle first = createPage(), second = createPage();
  mapPage(base, first);
  mapPage(alias, first);
  CHECK(cuMemsetD32_v2(base, 1, COUNT));
  step(nullptr, alias, 1);
  EXPECT(holds(base, 4));

  mapPage(base + PAGE, second);
  CHECK(cuMemRelease(second));
  CHECK(cuMemsetD32_v2(seam, 2, COUNT));
  step(nullptr, seam, 1);
  EXPECT(holds(seam, 7));

  CHECK(cuMemUnmap(base, 2 * PAGE));
  CHECK(cuMemUnmap(alias, PAGE));
  mapPage(moved, first);
  step(nullptr, moved, 2);
  EXPECT(holds(moved, 14));
}

void pools() {
  CUdeviceptr total = buffer(0), block;
  CUstream streams[] = {kit::createStream(), kit::createStream()};
  CUmemPoolProps properties = {CU_MEM_ALLOCATION_TYPE_PINNED, 0, {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
  CUmemoryPool pool;
  CHECK(cuMemPoolCreate(&pool, &properties));
  CUdeviceptr sums[] = {total, buffer(0)};
  for (unsigned round = 0; round < 4; round++) {
    CUstream stream = streams[round % 2];
    CHECK(cuMemAllocFromPoolAsync(&block, BYTES, pool, stream));
    CHECK(cuMemsetD32Async(block, round + 1, COUNT, stream));
    delay(stream, 10'000);
    add(stream, sums[round % 2], block);
    CHECK(cuMemFreeAsync(block, stream));
  }
  CHECK(cuCtxSynchronize());
  CHECK(cuMemPoolDestroy(pool));
  add(nullptr, total, sums[1]);
  EXPECT(holds(total, 10));
}

void shapedCopies() {
  constexpr size_t ROWS = 4, LAYERS = 2;
  std::vector<unsigned> source(2 * COUNT * ROWS * LAYERS), back(source.size());
  std::iota(source.begin(), source.end(), 0);
  CUdeviceptr pitched;
  size_t pitch;
  CHECK(cuMemAllocPitch_v2(&pitched, &pitch, BYTES, ROWS * LAYERS, 4));
  CHECK(cuMemsetD2D16_v2(pitched, pitch, 7, 2 * COUNT, ROWS * LAYERS));

  // The right half of each of the host's rows goes to the second layer.
  CUDA_MEMCPY2D rows = {};
  rows.srcMemoryType = CU_MEMORYTYPE_HOST, rows.srcHost = source.data();
  rows.srcXInBytes = BYTES, rows.srcPitch = 2 * BYTES;
  rows.dstMemoryType = CU_MEMORYTYPE_DEVICE, rows.dstDevice = pitched;
  rows.dstY = ROWS, rows.dstPitch = pitch;
  rows.WidthInBytes = BYTES, rows.Height = ROWS;
  CHECK(cuMemcpy2D_v2(&rows));
  step(nullptr, pitched + (ROWS + 1) * pitch, 1);

  CUdeviceptr packed = kit::allocate(BYTES * 2 * LAYERS);
  CUDA_MEMCPY3D box = {};
  box.srcMemoryType = box.dstMemoryType = CU_MEMORYTYPE_DEVICE;
  box.srcDevice = pitched, box.srcY = 1, box.srcPitch = pitch, box.srcHeight = ROWS;
  box.dstDevice = packed, box.dstPitch = BYTES, box.dstHeight = 2;
  box.WidthInBytes = BYTES, box.Height = 2, box.Depth = LAYERS;
  CHECK(cuMemcpy3D_v2(&box));
  box.dstMemoryType = CU_MEMORYTYPE_HOST, box.dstHost = back.data(), box.dstDevice = 0;
  box.dstPitch = 2 * BYTES, box.dstHeight = ROWS;
  CHECK(cuMemcpy3D_v2(&box));
  EXPECT(back[0] == 0x70007 && back[2 * COUNT * ROWS] == 9 * COUNT + 1);
  EXPECT(kit::download<unsigned>(packed, 4 * COUNT)[3 * COUNT] == 5 * COUNT);

  CUstream stream = kit::createStream();
  unsigned *input = pinned(3), *output = pinned(0);
  CUdeviceptr first = buffer(0), second = buffer(0), third = buffer(8);
  CUdeviceptr targets[] = {first, second, onDevice(output)},
              sources[] = {onDevice(input), third, third};
  size_t sizes[] = {BYTES, BYTES, BYTES}, start = 0;
  CUmemcpyAttributes attributes = {CU_MEMCPY_SRC_ACCESS_ORDER_STREAM};
  CHECK(cuMemcpyBatchAsync_v2(targets, sources, sizes, 3, &attributes, &start, 1, stream));
  add(stream, first, second);
  finish(stream);
  EXPECT(holds(first, 11) && holds(output, 8));
}

void globals() {
  CUdeviceptr table, values = buffer(0);
  CHECK(cuModuleGetGlobal_v2(&table, nullptr, kernels, "table"));
  CHECK(cuMemcpyHtoD_v2(table, std::vector<unsigned>(COUNT, 2).data(), BYTES));
  step(nullptr, table, 1);
  kit::launch(kernel("addTable"), 1, COUNT, nullptr, values);
  kit::launch(kernel("addCount"), 1, COUNT, nullptr, values, table + 16, table + BYTES);
  EXPECT(holds(table, 7) && holds(values, 7 + COUNT - 4));
}

void embeddedPointers() {
  struct {
    unsigned addend;
    CUdeviceptr target;
    struct __attribute__((packed)) {
      char tag;
      CUdeviceptr source;
    } packed;
  } embedded = {};
  embedded.addend = 1, embedded.target = buffer(2), embedded.packed = {'x', buffer(3)};
  kit::launch(kernel("addEmbedded"), 1, COUNT, nullptr, embedded);
  CUdeviceptr whole = kit::allocate(PAGE);
  kit::launch(kernel("addCount"), 1, COUNT, nullptr, embedded.target, whole + PAGE - 8,
              whole + PAGE);
  EXPECT(holds(embedded.target, 8));
}

void storedPointers() {
  CUdeviceptr values = buffer(1);
  kit::launch(kernel("stepThrough"), 1, COUNT, nullptr, kit::upload<CUdeviceptr>({values}), 1u);
  EXPECT(holds(values, 4));
}

// The importer is this program again, with the handle on its standard input.
void exporter() {
  CUdeviceptr values = buffer(1);
  step(nullptr, values, 1);
  finish(nullptr);
  CUipcMemHandle handle;
  CHECK(cuIpcGetMemHandle(&handle, values));
  int ends[2], status;
  EXPECT(pipe(ends) == 0 && write(ends[1], &handle, sizeof handle) == sizeof handle);
  if (fork() == 0) {
    dup2(ends[0], STDIN_FILENO);
    execl(arguments[0], arguments[0], arguments[1], "importer", nullptr);
    _exit(1);
  }
  EXPECT(wait(&status) > 0 && status == 0);
}

void importer() {
  CUipcMemHandle handle;
  CUdeviceptr imported, values = buffer(1);
  EXPECT(read(STDIN_FILENO, &handle, sizeof handle) == sizeof handle);
  CHECK(cuIpcOpenMemHandle_v2(&imported, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
  add(nullptr, values, imported);
  EXPECT(holds(values, 5));
  CHECK(cuIpcCloseMemHandle(imported));
}

void failedCalls() {
  CUdeviceptr values = buffer(1), base, none;
  CHECK(cuMemAddressReserve(&base, 2 * PAGE, 0, 0, 0));
  mapPage(base, createPage());
  CHECK(cuMemsetD32_v2(base, 2, COUNT));
  EXPECT(cuMemFree_v2(values + 16) != CUDA_SUCCESS);
  EXPECT(cuMemFreeHost(reinterpret_cast<void*>(values)) != CUDA_SUCCESS);
  EXPECT(cuMemUnmap(base, PAGE / 2) != CUDA_SUCCESS);
  EXPECT_STATUS(cuMemAlloc_v2(&none, size_t{1} << 41), CUDA_ERROR_OUT_OF_MEMORY);
  EXPECT(kit::tryLaunch(kernel("step"), 1, 4096, nullptr, values, 9u) != CUDA_SUCCESS);
  EXPECT(cuMemsetD8_v2(onDevice(pinned(0)), 1, size_t{1} << 32) != CUDA_SUCCESS);
  add(nullptr, values, base);
  EXPECT(holds(values, 3));
}

void large() {
  CUdeviceptr values = kit::allocate(size_t{64} << 20);
  CHECK(cuMemsetD32_v2(values, 1, COUNT));
  step(nullptr, values, 1);
  EXPECT(holds(values, 4));
}

void slow() {
  delay(nullptr, 1'500'000);
  finish(nullptr);
}

// A copy and a graph that use memory which came through no recorded call.
void unseenMemory() {
  CUdeviceptr hidden = kit::allocateAroundHooks(2 * PAGE), values = buffer(1);
  CUstream stream = kit::createStream();
  CHECK(cuMemsetD32Async(hidden, 1, COUNT, stream));
  run(instantiate(capture(stream,
                          [&] {
                            CHECK(cuMemsetD32Async(hidden, 2, COUNT, stream));
                            CHECK(cuMemsetD32Async(hidden, 3, COUNT, stream));
                            step(stream, values, 1);
                          })),
      stream);
  EXPECT(holds(values, 4));
}

// The two allocations share a page, and the first launch has shown that page to be known.
void unseenNeighbour() {
  CUdeviceptr values = buffer(1), hidden = kit::allocateAroundHooks(BYTES);
  EXPECT(hidden / PAGE == values / PAGE);
  step(nullptr, values, 1);
  add(nullptr, values, hidden);
  finish(nullptr);
}

}  // namespace

int main(int, char** argv) {
  return runMode(argv, {{"mappings", mappings},
                        {"pools", pools},
                        {"shaped-copies", shapedCopies},
                        {"globals", globals},
                        {"embedded-pointers", embeddedPointers},
                        {"stored-pointers", storedPointers},
                        {"shared", exporter},
                        {"importer", importer},
                        {"failed-calls", failedCalls},
                        {"large", large},
                        {"slow", slow},
                        {"unseen-neighbour", unseenNeighbour},
                        {"unseen-memory", unseenMemory}});
}
