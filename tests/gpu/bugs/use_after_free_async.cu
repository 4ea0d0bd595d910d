// A kernel reads a table after cudaFreeAsync. The pool keeps the memory mapped.
#include <cstdio>
#include <cstdlib>

#define CHECK(call) \
  if (cudaError_t error = (call)) printf("%s: %d\n", #call, error), exit(1)

__global__ void write_squares(int* table) { table[threadIdx.x] = threadIdx.x * threadIdx.x; }

__global__ void look_up(const int* table, int* result) {
  result[threadIdx.x] = table[3 * threadIdx.x];
}

int main() {
  cudaStream_t stream;
  int *result, *table, host[256];
  CHECK(cudaStreamCreate(&stream));
  CHECK(cudaMallocAsync(&result, sizeof host, stream));
  CHECK(cudaMallocAsync(&table, 768 * sizeof(int), stream));
  write_squares<<<1, 768, 0, stream>>>(table);
  CHECK(cudaFreeAsync(table, stream));
  look_up<<<1, 256, 0, stream>>>(table, result);  // guilty
  CHECK(cudaMemcpyAsync(host, result, sizeof host, cudaMemcpyDeviceToHost, stream));
  CHECK(cudaStreamSynchronize(stream));
  printf("%d\n", host[255]);
}
