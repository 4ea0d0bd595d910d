"""A CuPy elementwise kernel mirrors a complex128 spectrum, and reads element n for element 0."""

import cupy
import numpy

mirror = cupy.ElementwiseKernel(
    "raw complex128 spectrum, int32 count",
    "complex128 mirrored",
    "mirrored = spectrum[count - i]",
    "mirror",
)
spectrum = cupy.asarray(numpy.arange(500) * (1 + 2j))
mirrored = cupy.zeros_like(spectrum)
mirror(spectrum, numpy.int32(500), mirrored)  # guilty
print(mirrored.get().sum())
