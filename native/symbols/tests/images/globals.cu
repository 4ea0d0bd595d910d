// The source of the images beside it, which build.sh makes.
#include <cassert>
#include <cuda/std/utility>

__device__ int counter;
__device__ float table[4] = {1, 2, 3, 4};
__managed__ int shared_with_host;
static __device__ int hidden;
namespace space {
__device__ int nested;
}
__constant__ int limits[2] = {5, 6};

__global__ void touch(int index) {
  __shared__ int tile[32];
  // Makes string literals.
  assert(index < 2);
  tile[threadIdx.x] = limits[index];
  __syncthreads();
  counter += tile[index];
  table[index]++, shared_with_host++, hidden++, space::nested++;
}
