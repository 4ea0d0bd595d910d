"""A Numba kernel reads another warp's part of shared memory, with no barrier."""

import sys

import numpy

# numba-cuda 0.30 still uses this name, which NumPy 2.5 has dropped.
numpy.row_stack = numpy.vstack

from numba import cuda, int32  # noqa: E402


@cuda.jit(lineinfo=True)
def reverse(values, barrier):
    scratch = cuda.shared.array(256, int32)
    i = cuda.threadIdx.x
    scratch[i] = values[i]  # inside
    if barrier:
        cuda.syncthreads()
    values[i] = scratch[255 - i]  # other


values = cuda.to_device(numpy.arange(256, dtype=numpy.int32))
reverse[1, 256](values, "fixed" in sys.argv[1:])  # guilty
print(values.copy_to_host()[0])
