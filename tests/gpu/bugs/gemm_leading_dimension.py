"""cuBLAS is told that the columns of a 60-row result are padded to 64 rows."""

import cupy
import numpy
from cupy_backends.cuda.libs import cublas

M, N, K = 60, 16, 32
left = cupy.asarray(numpy.ones(M * K, numpy.float32))
right = cupy.asarray(numpy.ones(K * N, numpy.float32))
result = cupy.zeros(M * N, cupy.float32)
alpha, beta = numpy.ones(1, numpy.float32), numpy.zeros(1, numpy.float32)
handle = cupy.cuda.device.get_cublas_handle()
shape = cublas.CUBLAS_OP_N, cublas.CUBLAS_OP_N, M, N, K
product = alpha.ctypes.data, left.data.ptr, M, right.data.ptr, K
cublas.sgemm(handle, *shape, *product, beta.ctypes.data, result.data.ptr, 64)  # guilty
print(result.get().sum())
