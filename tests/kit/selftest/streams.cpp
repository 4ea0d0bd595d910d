// Work is asynchronous, and ordered by events and by the default streams' rules.
#include <unistd.h>

#include "driver.h"

// Holds a stream until the host opens it, so that no check depends on timing.
class Gate {
 public:
  explicit Gate(CUstream stream) {
    *word = 0;
    CHECK(cuStreamWaitValue32_v2(stream, CUdeviceptr(word), 1, CU_STREAM_WAIT_VALUE_EQ));
  }
  void open() { *word = 1; }

 private:
  volatile uint32_t* word = kit::allocatePinned<uint32_t>(1);
};

void pageableSourcesAreStagedAndPinnedOnesAreNot() {
  CUstream stream = kit::createStream();
  CUdeviceptr target = kit::allocate(8);
  int pageable = 1, *pinned = kit::allocatePinned<int>(1);
  *pinned = 1;
  Gate gate(stream);
  CHECK(cuMemcpyHtoDAsync_v2(target, &pageable, 4, stream));
  CHECK(cuMemcpyHtoDAsync_v2(target + 4, pinned, 4, stream));
  pageable = *pinned = 2;
  EXPECT_STATUS(cuStreamQuery(stream), CUDA_ERROR_NOT_READY);
  gate.open();
  int result[2];
  CHECK(cuMemcpyDtoHAsync_v2(result, target, 8, stream));
  EXPECT(result[0] == 1 && result[1] == 2);
}

void eventsOrderStreams(CUmodule module) {
  CUstream first = kit::createStream(), second = kit::createStream();
  CUevent begun = kit::createEvent(), done = kit::createEvent();
  CUdeviceptr value = kit::allocate(8);
  Gate gate(first);
  CHECK(cuEventRecord(begun, first));
  kit::launch(kit::function(module, "stamp"), 1, 1, first, value, 20'000);
  CHECK(cuEventRecord(done, first));
  CHECK(cuStreamWaitEvent(second, done, 0));
  CHECK(cuStreamWriteValue64_v2(second, value, 7, 0));
  bool called = false;
  CHECK(cuLaunchHostFunc(second, [](void* flag) { *static_cast<bool*>(flag) = true; }, &called));
  EXPECT_STATUS(cuEventQuery(done), CUDA_ERROR_NOT_READY);
  gate.open();
  CHECK(cuStreamSynchronize(second));
  float milliseconds;
  CHECK(cuEventElapsedTime_v2(&milliseconds, begun, done));
  EXPECT(called && milliseconds >= 19 && kit::download<uint64_t>(value, 1)[0] == 7);
}

void theLegacyStreamWaitsForBlockingStreamsOnly() {
  for (unsigned flags : {0, int(CU_STREAM_NON_BLOCKING)}) {
    CUevent event = kit::createEvent();
    Gate gate(kit::createStream(flags));
    CHECK(cuEventRecord(event, nullptr));
    if (flags == 0) {
      usleep(20'000);
      EXPECT_STATUS(cuEventQuery(event), CUDA_ERROR_NOT_READY);
    } else {
      CHECK(cuEventSynchronize(event));
    }
    gate.open();
    CHECK(cuCtxSynchronize());
  }
}

void thePerThreadStreamIgnoresBlockingStreams() {
  decltype(&cuEventRecord) record;
  CHECK(cuGetProcAddress_v2("cuEventRecord", reinterpret_cast<void**>(&record), 13000,
                            CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM, nullptr));
  CUevent event = kit::createEvent();
  Gate gate(kit::createStream(0));
  CHECK(record(event, nullptr));
  CHECK(cuEventSynchronize(event));
  gate.open();
}

void reusedPoolMemoryWaitsForItsFree() {
  CUstream first = kit::createStream(), second = kit::createStream();
  CUdeviceptr freed, reused;
  CHECK(cuMemAllocAsync(&freed, 1000, first));
  Gate gate(first);
  CHECK(cuMemFreeAsync(freed, first));
  CHECK(cuMemAllocAsync(&reused, 1000, second));
  EXPECT(reused == freed);
  EXPECT_STATUS(cuStreamQuery(second), CUDA_ERROR_NOT_READY);
  gate.open();
}

int main(int, char** argv) {
  kit::start();
  pageableSourcesAreStagedAndPinnedOnesAreNot();
  eventsOrderStreams(kit::loadKernels(argv));
  theLegacyStreamWaitsForBlockingStreamsOnly();
  thePerThreadStreamIgnoresBlockingStreams();
  reusedPoolMemoryWaitsForItsFree();
  CHECK(cuCtxSynchronize());
}
