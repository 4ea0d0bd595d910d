// Thrust and CUB on plain cudaMalloc: a radix sort, run lengths and a scan, with end pointers.
#include <thrust/device_vector.h>
#include <thrust/host_vector.h>
#include <thrust/scan.h>
#include <thrust/sort.h>

#include <cstdio>
#include <cstdlib>
#include <cub/device/device_run_length_encode.cuh>

#define CHECK(call) \
  if (cudaError_t error = (call)) printf("%s: %d\n", #call, error), exit(1)

int main() {
  const int count = 100003, distinct = 1009;
  thrust::host_vector<int> host(count);
  for (int i = 0; i < count; i++) host[i] = i * 7919 % distinct;
  thrust::device_vector<int> keys = host, unique(distinct), lengths(distinct), runs(1);
  thrust::sort(keys.begin(), keys.end());

  size_t bytes = 0;
  auto encode = [&](void* workspace) {
    return cub::DeviceRunLengthEncode::Encode(workspace, bytes, keys.data().get(),
                                              unique.data().get(), lengths.data().get(),
                                              runs.data().get(), count);
  };
  void* workspace = nullptr;
  CHECK(encode(workspace));
  CHECK(cudaMalloc(&workspace, bytes));
  CHECK(encode(workspace));
  CHECK(cudaFree(workspace));

  thrust::inclusive_scan(lengths.begin(), lengths.end(), lengths.begin());
  const thrust::host_vector<int> ends = lengths;
  const int found = runs[0];
  printf("%d keys in %d runs\n", ends.back(), found);
  return ends.back() != count || found != distinct;
}
