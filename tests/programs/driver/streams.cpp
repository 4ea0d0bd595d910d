// What orders work: events, default streams, words in memory, threads, contexts and devices.
#include <atomic>
#include <thread>

#include "common.h"

KIT_PER_THREAD(cuLaunchKernel, _ptsz);
KIT_PER_THREAD(cuStreamSynchronize, _ptsz);

namespace {

void events() {
  CUdeviceptr values = buffer(1);
  CUstream first = kit::createStream(), urgent;
  CHECK(cuStreamCreateWithPriority(&urgent, CU_STREAM_NON_BLOCKING, -1));
  delay(first);
  step(first, values, 1);
  follow(urgent, first);
  CHECK(cuStreamDestroy_v2(first));
  delay(urgent);
  step(urgent, values, 2);
  CUevent done = kit::createEvent();
  CHECK(cuEventRecord(done, urgent));
  while (cuEventQuery(done) == CUDA_ERROR_NOT_READY) std::this_thread::yield();
  step(nullptr, values, 3);
  EXPECT(holds(values, 45));
}

void defaultStreams() {
  CUdeviceptr values = buffer(1);
  CUstream blocking = kit::createStream(0);
  delay(blocking);
  step(blocking, values, 1);
  delay(nullptr);
  step(nullptr, values, 2);
  delay(CU_STREAM_PER_THREAD);
  unsigned addend = 3;
  void* pointers[] = {&values, &addend};
  CHECK(cuLaunchKernel_ptsz(kernel("step"), 1, 1, 1, COUNT, 1, 1, 0, nullptr, pointers, nullptr));
  CHECK(cuStreamSynchronize_ptsz(nullptr));
  CUstream apart = kit::createStream();
  step(apart, values, 4);
  finish(apart);
  EXPECT(holds(values, 139));
}

// The second stream is freed first, and the wait for it must not free the other.
void deviceWords() {
  CUdeviceptr values = buffer(1), flags = buffer(0);
  CUstream last = kit::createStream(0), middle = kit::createStream(), writing = kit::createStream();
  CHECK(cuStreamWaitValue64_v2(last, flags + 8, 5, CU_STREAM_WAIT_VALUE_GEQ));
  step(last, values, 4);
  CHECK(cuStreamWaitValue32_v2(middle, flags, 1, CU_STREAM_WAIT_VALUE_EQ));
  step(middle, values, 2);
  step(writing, values, 1);
  CHECK(cuStreamWriteValue32_v2(writing, flags, 1, 0));
  finish(middle);
  step(writing, values, 3);
  // The default stream comes after the blocking one that is still held.
  step(nullptr, values, 5);
  CUstreamBatchMemOpParams write = {CU_STREAM_MEM_OP_WRITE_VALUE_64, flags + 8, 6};
  CHECK(cuStreamBatchMemOp_v2(writing, 1, &write, 0));
  EXPECT(holds(values, 422));
}

// The work is queued first. The host then fills its inputs, and lets it go.
void hostWord() {
  unsigned *flag = pinned(0), *uploaded = pinned(0), *mapped = pinned(0);
  CUdeviceptr values = buffer(0);
  CUstream stream = kit::createStream();
  CHECK(cuStreamWaitValue32_v2(stream, onDevice(flag), 1, CU_STREAM_WAIT_VALUE_EQ));
  CHECK(cuMemcpyHtoDAsync_v2(values, uploaded, BYTES, stream));
  step(stream, onDevice(mapped), 1);
  add(stream, values, onDevice(mapped));
  set(uploaded, 5), set(mapped, 2);
  __atomic_store_n(flag, 1, __ATOMIC_SEQ_CST);
  finish(stream);
  EXPECT(holds(mapped, 7) && holds(values, 12));
}

// On the test driver only, where the host can write to device memory unseen, as a peer would.
void peerWord() {
  CUdeviceptr values = buffer(1), flags = buffer(0);
  CUstream last = kit::createStream(), first = kit::createStream();
  CHECK(cuStreamWaitValue32_v2(last, flags + 4, 1, CU_STREAM_WAIT_VALUE_EQ));
  step(last, values, 2);
  CHECK(cuStreamWaitValue32_v2(first, flags, 1, CU_STREAM_WAIT_VALUE_EQ));
  step(first, values, 1);
  __atomic_store_n(reinterpret_cast<unsigned*>(flags), 1, __ATOMIC_SEQ_CST);
  finish(first);
  CHECK(cuStreamWriteValue32_v2(first, flags + 4, 1, 0));
  finish(last);
  EXPECT(holds(values, 14));
}

// A host function is the only thing that tells the program that the first stream is done.
void completion() {
  CUdeviceptr values = buffer(1);
  CUstream first = kit::createStream(), second = kit::createStream();
  std::atomic<bool> isDone = false;
  delay(first);
  step(first, values, 1);
  auto notify = [](CUstream, CUresult, void* flag) {
    *static_cast<std::atomic<bool>*>(flag) = true;
  };
  CHECK(cuStreamAddCallback(first, notify, &isDone, 0));
  while (!isDone) std::this_thread::yield();
  step(second, values, 2);
  finish(second);
  EXPECT(holds(values, 14));
}

// Threads share a stream, and are handed the addresses and events that the others have just freed.
void threads() {
  CUdeviceptr shared = buffer(0);
  CUstream stream = kit::createStream();
  std::vector<std::thread> workers;
  for (unsigned worker = 1; worker <= 4; worker++) {
    workers.emplace_back([=, current = context, module = kernels] {
      use(current, module);
      for (int round = 0; round < 5; round++) {
        CUdeviceptr own = buffer(worker);
        step(CU_STREAM_PER_THREAD, own, 1);
        follow(stream, CU_STREAM_PER_THREAD);
        add(stream, shared, own);
        finish(stream);
        CHECK(cuMemFree_v2(own));
      }
    });
  }
  for (auto& worker : workers) worker.join();
  EXPECT(holds(shared, 170));
}

// Each context has its own copy of a module's variables, and a reset starts them afresh.
void contexts() {
  auto stepTable = [](unsigned addend, unsigned expected) {
    CUdeviceptr table, values = buffer(0);
    CHECK(cuModuleGetGlobal_v2(&table, nullptr, kernels, "table"));
    step(nullptr, table, addend);
    kit::launch(kernel("addTable"), 1, COUNT, kit::createStream(0), values);
    EXPECT(holds(values, expected));
  };
  CUcontext primary = context, other;
  CUmodule first = kernels;
  stepTable(1, 1);
  CHECK(cuCtxCreate_v2(&other, 0, 0));
  use(other);
  stepTable(2, 2);
  CHECK(cuCtxDestroy_v2(other));
  use(primary, first);
  stepTable(3, 6);
  CHECK(cuDevicePrimaryCtxReset_v2(0));
  use(kit::start());
  stepTable(4, 4);
}

void twoDevices() {
  CUcontext first = context;
  CUmodule firstKernels = kernels;
  CUdeviceptr source = buffer(1);
  CUstream firstStream = kit::createStream();
  use(kit::start(1));
  CUcontext second = context;
  CUmodule secondKernels = kernels;
  CUdeviceptr target = buffer(0);
  CUstream secondStream = kit::createStream();
  CHECK(cuCtxEnablePeerAccess(first, 0));
  CUevent ready;

  use(first, firstKernels);
  delay(firstStream);
  step(firstStream, source, 1);
  CHECK(cuEventRecord(ready = kit::createEvent(), firstStream));
  use(second, secondKernels);
  CHECK(cuStreamWaitEvent(secondStream, ready, 0));
  CHECK(cuMemcpyPeerAsync(target, second, source, first, BYTES, secondStream));
  add(secondStream, target, source);
  finish(secondStream);
  CHECK(cuMemcpyPeer(source, first, target, second, BYTES));
  EXPECT(holds(source, 8));
}

}  // namespace

int main(int, char** argv) {
  return runMode(argv, {{"events", events},
                        {"default-streams", defaultStreams},
                        {"device-words", deviceWords},
                        {"host-word", hostWord},
                        {"peer-word", peerWord},
                        {"completion", completion},
                        {"threads", threads},
                        {"contexts", contexts},
                        {"two-devices", twoDevices}});
}
