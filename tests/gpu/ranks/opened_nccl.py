"""Opens NCCL by hand, as vLLM does, and runs a group of operations between two forked ranks."""

import ctypes
import multiprocessing
import os
from importlib.metadata import files

FLOAT, SUM = 7, 0


class UniqueId(ctypes.Structure):
    _fields_ = [("bytes", ctypes.c_byte * 128)]


def run(rank, pipe):
    os.environ.update(RANK=str(rank), NCCL_HOSTID=f"rank{rank}", NCCL_SOCKET_IFNAME="lo")
    import cupy

    path = next(it for it in files("nvidia-nccl-cu13") if it.name == "libnccl.so.2").locate()
    library = ctypes.CDLL(str(path))

    def nccl(name, *arguments):
        words = [ctypes.c_uint64(it) if isinstance(it, int) else it for it in arguments]
        assert getattr(library, name)(*words) == 0, name

    unique, communicator = UniqueId(), ctypes.c_void_p()
    if rank == 0:
        nccl("ncclGetUniqueId", ctypes.byref(unique))
        pipe.send_bytes(bytes(unique))
    else:
        unique = UniqueId.from_buffer_copy(pipe.recv_bytes())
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


if __name__ == "__main__":
    ranks = [
        multiprocessing.Process(target=run, args=it) for it in enumerate(multiprocessing.Pipe())
    ]
    for process in ranks:
        process.start()
    for process in ranks:
        process.join()
    raise SystemExit(any(process.exitcode for process in ranks))
