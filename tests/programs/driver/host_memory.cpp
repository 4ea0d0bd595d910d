// Host memory that the device copies from, or uses in place.
#include <thread>

#include "common.h"

namespace {

// The host and the device take turns to change the same words.
void takeTurns(unsigned* host) {
  CUdeviceptr total = buffer(0);
  CUstream stream = kit::createStream();
  set(host, 1);
  for (unsigned round = 0; round < 3; round++) {
    step(stream, onDevice(host), 1);
    step(stream, onDevice(host), 0);
    add(stream, total, onDevice(host));
    finish(stream);
    addOne(host);
  }
  CHECK(cuMemsetD32_v2(onDevice(host), 5, COUNT));
  finish(nullptr);
  addOne(host);
  CHECK(cuMemcpy(onDevice(host), total, BYTES));
  finish(nullptr);
  addOne(host);
  add(nullptr, total, onDevice(host));
  EXPECT(holds(total, 2 * (12 + 120 + 1092) + 1));
}

void mapped() {
  unsigned* host = pinned(0);
  takeTurns(host);
  CHECK(cuMemFreeHost(host));
}

void registered() {
  auto host = static_cast<unsigned*>(std::aligned_alloc(4096, 4096));
  CHECK(cuMemHostRegister_v2(host, 4096, CU_MEMHOSTREGISTER_DEVICEMAP));
  takeTurns(host);
  CHECK(cuMemHostUnregister(host));
}

void managed() {
  CUdeviceptr address;
  CHECK(cuMemAllocManaged(&address, BYTES, CU_MEM_ATTACH_GLOBAL));
  takeTurns(reinterpret_cast<unsigned*>(address));
  CHECK(cuMemFree_v2(address));
}

// The host changes one stream's result while another stream is still using the same allocation.
void halves() {
  unsigned* host = kit::allocatePinned<unsigned>(2 * COUNT);
  CUdeviceptr total = buffer(0);
  CUstream quick = kit::createStream(), slow = kit::createStream();
  set(host, 1), set(host + COUNT, 2);
  delay(slow, 100'000);
  step(slow, onDevice(host + COUNT), 1);
  step(quick, onDevice(host), 1);
  finish(quick);
  addOne(host);
  add(quick, total, onDevice(host));
  CHECK(cuCtxSynchronize());
  add(nullptr, total, onDevice(host + COUNT));
  EXPECT(holds(total, 12));
}

void readbacks() {
  unsigned *staging = pinned(0), *ignored = pinned(0);
  CUdeviceptr values = buffer(1), copy = buffer(0);
  CUstream stream = kit::createStream();
  delay(stream);
  step(stream, values, 1);
  CHECK(cuMemcpyDtoHAsync_v2(staging, values, BYTES, stream));
  CHECK(cuMemcpyHtoDAsync_v2(copy, staging, BYTES, stream));
  step(stream, copy, 2);
  finish(stream);
  EXPECT(holds(staging, 4) && holds(copy, 14));
  CHECK(cuMemcpyDtoHAsync_v2(ignored, copy, BYTES, stream));
}

void callbacks() {
  unsigned* staging = pinned(0);
  CUdeviceptr total = buffer(0), incoming = buffer(0);
  CUstream stream = kit::createStream();
  // First with all of it queued before any of it runs, and then with the two racing.
  for (int rounds : {3, 20}) {
    if (rounds == 3) delay(stream);
    for (int round = 0; round < rounds; round++) {
      CHECK(cuLaunchHostFunc(stream, addOne, staging));
      CHECK(cuMemcpyHtoDAsync_v2(incoming, staging, BYTES, stream));
      add(stream, total, incoming);
    }
    finish(stream);
  }
  CHECK(cuMemcpyDtoHAsync_v2(staging, total, BYTES, stream));
  CHECK(cuLaunchHostFunc(stream, twice, staging));
  CHECK(cuMemcpyHtoDAsync_v2(total, staging, BYTES, stream));
  finish(stream);
  EXPECT(holds(total, 23 * 24));
}

// Every rightful way to change an upload's source.
void refills() {
  CUdeviceptr total = buffer(0), incoming = buffer(0), other = buffer(9);
  CUstream stream = kit::createStream(0);
  CUevent start = kit::createEvent(), end = kit::createEvent();
  unsigned uploads = 0, *flag = pinned(0);
  auto after = [&](auto change) {
    unsigned* staging = pinned(1);
    delay(stream, 2'000);
    CHECK(cuMemcpyHtoDAsync_v2(incoming, staging, BYTES, stream));
    add(stream, total, incoming);
    change(staging);
    CHECK(cuCtxSynchronize());
    EXPECT(!holds(staging, 1));
    CHECK(cuMemFreeHost(staging));
    uploads++;
  };
  after([&](unsigned* it) { finish(stream), addOne(it); });
  after([&](unsigned* it) { holds(other, 9), addOne(it); });
  after([&](unsigned* it) { CHECK(cuMemFree_v2(kit::allocate(BYTES))), addOne(it); });
  after([&](unsigned* it) { CHECK(cuMemcpyDtoHAsync_v2(it, other, BYTES, stream)); });
  after([&](unsigned* it) { CHECK(cuMemcpyAsync(onDevice(it), onDevice(flag), BYTES, stream)); });
  after([&](unsigned* it) { CHECK(cuMemsetD32Async(onDevice(it), 2, COUNT, stream)); });
  after([&](unsigned* it) { step(stream, onDevice(it), 1); });
  after([&](unsigned* it) { CHECK(cuLaunchHostFunc(stream, addOne, it)); });
  after([&](unsigned* it) {
    std::thread([&, current = context] { CHECK(cuCtxSetCurrent(current)), finish(stream); }).join();
    addOne(it);
  });
  after([&](unsigned* it) {
    float milliseconds;
    CHECK(cuEventRecord(start, stream)), CHECK(cuEventRecord(end, stream));
    while (cuEventElapsedTime(&milliseconds, start, end) != CUDA_SUCCESS) std::this_thread::yield();
    addOne(it);
  });
  after([&](unsigned* it) {
    CHECK(cuStreamWriteValue32_v2(stream, onDevice(flag), 1, 0));
    while (__atomic_load_n(flag, __ATOMIC_SEQ_CST) == 0) std::this_thread::yield();
    addOne(it);
  });
  EXPECT(holds(total, uploads));
}

// Three mistakes. A wait for another stream covers nothing.
void overwrites() {
  CUdeviceptr target = buffer(0);
  CUstream stream = kit::createStream(), unrelated = kit::createStream();
  auto upload = [&] {
    unsigned* staging = pinned(1);
    delay(stream, 300'000);
    CHECK(cuMemcpyHtoDAsync_v2(target, staging, BYTES, stream));
    return staging;
  };
  unsigned* staging = upload();
  finish(unrelated);
  staging[COUNT - 1]++;
  finish(stream);
  addOne(upload());
  CHECK(cuLaunchHostFunc(stream, [](void*) {}, nullptr));
  finish(stream);
  addOne(staging = upload());
  CHECK(cuMemFreeHost(staging));
}

}  // namespace

int main(int, char** argv) {
  return runMode(argv, {{"mapped", mapped},
                        {"registered", registered},
                        {"managed", managed},
                        {"halves", halves},
                        {"readbacks", readbacks},
                        {"callbacks", callbacks},
                        {"refills", refills},
                        {"overwrites", overwrites}});
}
