// For a GPU with a tensor memory accelerator: the only pointer to the source is inside a
// descriptor.
#include <cuda.h>
#include <cuda_runtime.h>

#include <numeric>
#include <vector>

constexpr unsigned SIDE = 16, WORDS = SIDE * SIDE;

__global__ void loadTile(const __grid_constant__ CUtensorMap map, unsigned* target) {
  __shared__ alignas(128) unsigned tile[WORDS];
  __shared__ alignas(8) uint64_t barrier;
  const unsigned tileAt = __cvta_generic_to_shared(tile),
                 barrierAt = __cvta_generic_to_shared(&barrier);
  asm volatile("mbarrier.init.shared::cta.b64 [%0], 1;" ::"r"(barrierAt));
  asm volatile("fence.proxy.async.shared::cta;");
  asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(barrierAt),
               "r"(WORDS * 4));
  asm volatile(
      "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
      " [%0], [%1, {0, 0}], [%2];" ::"r"(tileAt),
      "l"(&map), "r"(barrierAt)
      : "memory");
  unsigned isDone = 0;
  for (int tries = 0; tries < 1'000'000 && !isDone; tries++) {
    asm volatile(
        "{ .reg .pred p; mbarrier.test_wait.parity.shared::cta.b64 p, [%1], 0; selp.u32 %0, 1, 0, "
        "p; }"
        : "=r"(isDone)
        : "r"(barrierAt)
        : "memory");
  }
  for (unsigned at = 0; at < WORDS; at++) target[at] = tile[at];
}

int main() {
  std::vector<unsigned> values(WORDS), back(WORDS);
  std::iota(values.begin(), values.end(), 1);
  unsigned *source, *target;
  cudaMalloc(&source, WORDS * 4);
  cudaMalloc(&target, WORDS * 4);
  cudaMemcpy(source, values.data(), WORDS * 4, cudaMemcpyHostToDevice);

  decltype(cuTensorMapEncodeTiled)* encode;
  cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", reinterpret_cast<void**>(&encode),
                                   12000, cudaEnableDefault);
  CUtensorMap map;
  const cuuint64_t sizes[] = {SIDE, SIDE}, strides[] = {SIDE * 4};
  const cuuint32_t box[] = {SIDE, SIDE}, steps[] = {1, 1};
  if (encode(&map, CU_TENSOR_MAP_DATA_TYPE_UINT32, 2, source, sizes, strides, box, steps,
             CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_NONE,
             CU_TENSOR_MAP_L2_PROMOTION_NONE, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE) != CUDA_SUCCESS) {
    return 1;
  }
  loadTile<<<1, 1>>>(map, target);
  cudaMemcpy(back.data(), target, WORDS * 4, cudaMemcpyDeviceToHost);
  return back != values;
}
