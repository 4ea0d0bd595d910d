// `blockDim` brings hidden arguments with it.
struct Span {
  short step;
  float* values;
  int count;
};

__device__ int launches;

extern "C" __global__ void scale(float* values, char flag, double factor, int count) {
  const int at = blockIdx.x * blockDim.x + threadIdx.x;
  if (flag && at < count) values[at] *= factor;
  launches++;
}

template <typename T>
__global__ void advance(T start, Span span) {
  span.values[blockIdx.x * blockDim.x * span.step] = start + span.count;
}

template __global__ void advance<short>(short, Span);
