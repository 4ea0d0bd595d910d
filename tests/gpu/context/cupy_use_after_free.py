"""A kernel is given the address of an array that another thread has freed."""

import threading

import cupy

fill = cupy.RawKernel(
    'extern "C" __global__ void fill(float* target) { target[threadIdx.x] = 1; }',
    "fill",
)
arrays = [cupy.zeros(1000, dtype=cupy.float32)]
address = cupy.uint64(arrays[0].data.ptr)
thread = threading.Thread(target=arrays.clear)
thread.start()
thread.join()
fill((1,), (1000,), (address,))  # guilty
cupy.cuda.Device().synchronize()
