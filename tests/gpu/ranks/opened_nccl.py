"""Opens NCCL by hand, as vLLM does, and runs groups of operations."""

import ctypes
import multiprocessing
from importlib.metadata import files

import cupy
from loopback import fork

FLOAT, SUM = 7, 0


class UniqueId(ctypes.Structure):
    _fields_ = [("bytes", ctypes.c_byte * 128)]


def nccl(name, *arguments):
    words = [ctypes.c_uint64(it) if isinstance(it, int) else it for it in arguments]
    assert getattr(library, name)(*words) == 0, name


path = next(it for it in files("nvidia-nccl-cu13") if it.name == "libnccl.so.2").locate()
library = ctypes.CDLL(str(path))
reader, writer = multiprocessing.Pipe()
rank = fork()
unique, communicator = UniqueId(), ctypes.c_void_p()
if rank == 0:
    nccl("ncclGetUniqueId", ctypes.byref(unique))
    writer.send_bytes(bytes(unique))
else:
    unique = UniqueId.from_buffer_copy(reader.recv_bytes())
values = cupy.arange(3000, dtype="float32") + rank
nccl("ncclCommInitRank", ctypes.byref(communicator), 2, unique, rank)
for _ in range(3):
    summed, told = cupy.empty_like(values), values * 2
    nccl("ncclGroupStart")
    nccl("ncclAllReduce", values.data.ptr, summed.data.ptr, 3000, FLOAT, SUM, communicator, 0)
    nccl("ncclBcast", told.data.ptr, 3000, FLOAT, 1, communicator, 0)
    nccl("ncclGroupEnd")
    values = (summed - told * 0.25) * 0.5 + rank
    print(values.get().sum())
nccl("ncclCommDestroy", communicator)
