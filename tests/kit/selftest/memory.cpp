// Allocation, virtual memory, shaped copies and sharing between processes.
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "driver.h"

using Ints = std::vector<int>;

const size_t page = 2 << 20, span = 32 << 20;
const CUmemLocation device = {CU_MEM_LOCATION_TYPE_DEVICE, 0};
const CUmemAllocationProp properties = {CU_MEM_ALLOCATION_TYPE_PINNED, 0, device};

void allocationsArePackedAndBounded() {
  CUdeviceptr first = kit::allocate(100), second = kit::allocate(100), unused;
  EXPECT(first % 512 == 0 && second == first + 512);
  EXPECT(kit::download<int>(first, 25) == Ints(25));
  EXPECT_STATUS(cuMemsetD8_v2(first, 0, 101), CUDA_ERROR_INVALID_VALUE);
  EXPECT_STATUS(cuMemAlloc_v2(&unused, size_t{1} << 40), CUDA_ERROR_OUT_OF_MEMORY);
  CHECK(cuMemFree_v2(first));
  EXPECT_STATUS(cuMemcpy(second, first, 4), CUDA_ERROR_INVALID_VALUE);
  EXPECT(kit::allocate(200) == first);
}

void pointersAreKnown() {
  int attributes[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR};
  int type;
  CUdeviceptr start, hidden = kit::allocateAroundHooks(4000);
  void* values[] = {&type, &start};
  CHECK(cuPointerGetAttributes(2, attributes, values, hidden + 8));
  EXPECT(type == CU_MEMORYTYPE_DEVICE && start == hidden);
  CHECK(cuPointerGetAttributes(2, attributes, values, CUdeviceptr(&type)));
  EXPECT(type == 0 && start == 0);
}

void onlyAlignedFreeAddressesAreGranted() {
  const size_t terabyte = size_t{1} << 40;
  CUdeviceptr free, got;
  CHECK(cuMemAddressReserve(&free, terabyte, 0, 0, 0));
  CHECK(cuMemAddressReserve(&got, span, 0, free, 0));
  EXPECT(got != free);
  CHECK(cuMemAddressFree(free, terabyte));
  CHECK(cuMemAddressReserve(&got, span, 0, free + page, 0));
  EXPECT(got != free + page);
  CHECK(cuMemAddressReserve(&got, span, 0, free + span, 0));
  EXPECT(got == free + span);
}

void oneHandleIsMappedTwice() {
  const CUmemAccessDesc access = {device, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  CUdeviceptr base;
  CUmemGenericAllocationHandle memory;
  CHECK(cuMemAddressReserve(&base, span, 0, 0, 0));
  CHECK(cuMemCreate(&memory, page, &properties, 0));
  CHECK(cuMemMap(base, page, 0, memory, 0));
  CHECK(cuMemMap(base + page, page, 0, memory, 0));
  CHECK(cuMemRelease(memory));
  CHECK(cuMemSetAccess(base, 2 * page, &access, 1));
  CHECK(cuMemcpyHtoD_v2(base + page - 4, Ints{1, 2}.data(), 8));
  EXPECT(kit::download<int>(base, 1)[0] == 2);
  EXPECT_STATUS(cuMemsetD8_v2(base, 0, 2 * page + 1), CUDA_ERROR_INVALID_VALUE);
  CHECK(cuMemUnmap(base, 2 * page));
  CHECK(cuMemAddressFree(base, span));
}

void handlesCostNoDescriptorsAndGiveMemoryBack() {
  const rlimit few = {64, 64};
  EXPECT(setrlimit(RLIMIT_NOFILE, &few) == 0);
  size_t before, after, total;
  CHECK(cuMemGetInfo_v2(&before, &total));
  std::vector<CUmemGenericAllocationHandle> handles(2000);
  for (auto& handle : handles) CHECK(cuMemCreate(&handle, page, &properties, 0));
  for (auto handle : handles) CHECK(cuMemRelease(handle));
  CHECK(cuMemGetInfo_v2(&after, &total));
  EXPECT(before == after);
}

void shapedCopiesFollowTheirPitches() {
  CUdeviceptr cube = kit::upload(Ints{0, 1, 2, 3, 4, 5, 6, 7});
  CHECK(cuMemsetD2D32_v2(cube + 4, 16, 9, 1, 2));
  Ints column(4);
  CUDA_MEMCPY2D flat = {4, 0, CU_MEMORYTYPE_DEVICE, nullptr, cube, nullptr, 8};
  flat.dstMemoryType = CU_MEMORYTYPE_HOST;
  flat.dstHost = column.data();
  flat.dstPitch = flat.WidthInBytes = flat.Height = 4;
  CHECK(cuMemcpy2D_v2(&flat));
  EXPECT(column == (Ints{9, 3, 9, 7}));

  CUDA_MEMCPY3D deep = {0, 1, 0, 0, CU_MEMORYTYPE_DEVICE, nullptr, cube, nullptr, nullptr, 8, 2};
  deep.dstMemoryType = CU_MEMORYTYPE_HOST;
  deep.dstHost = column.data();
  deep.dstPitch = deep.WidthInBytes = 8;
  deep.dstHeight = deep.Height = 1;
  deep.Depth = 2;
  CHECK(cuMemcpy3D_v2(&deep));
  EXPECT(column == (Ints{2, 3, 6, 7}));
}

void expectSuccess(pid_t child) {
  int status;
  EXPECT(waitpid(child, &status, 0) == child && status == 0);
}

// Runs first, since the importer has to be forked before the driver starts.
void memoryIsSharedWithAnotherProcess() {
  int channel[2];
  CUipcMemHandle shared;
  EXPECT(pipe(channel) == 0);
  const pid_t importer = fork();
  kit::start();
  if (importer == 0) {
    CUdeviceptr view;
    close(channel[1]);
    EXPECT(read(channel[0], &shared, sizeof shared) == sizeof shared);
    CHECK(cuIpcOpenMemHandle_v2(&view, shared, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
    CHECK(cuMemcpyDtoD_v2(view + 4, view, 4));
    CHECK(cuIpcCloseMemHandle(view));
    _exit(0);
  }
  kit::allocate(1);
  CUdeviceptr values = kit::upload(Ints{5, 0});
  CHECK(cuIpcGetMemHandle(&shared, values));
  EXPECT(write(channel[1], &shared, sizeof shared) == sizeof shared);
  expectSuccess(importer);
  EXPECT(kit::download<int>(values, 2) == (Ints{5, 5}));

  const pid_t late = fork();
  if (late == 0) _exit(cuCtxSynchronize() != CUDA_ERROR_NOT_INITIALIZED);
  expectSuccess(late);
}

int main() {
  memoryIsSharedWithAnotherProcess();
  allocationsArePackedAndBounded();
  pointersAreKnown();
  onlyAlignedFreeAddressesAreGranted();
  oneHandleIsMappedTwice();
  handlesCostNoDescriptorsAndGiveMemoryBack();
  shapedCopiesFollowTheirPitches();
}
