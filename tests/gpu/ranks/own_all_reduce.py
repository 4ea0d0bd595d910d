"""An all-reduce kernel of the program's own over IPC memory, with PyTorch's tensors around it."""

import ctypes

import torch
import torch.distributed as dist
import triton
import triton.language as tl
from loopback import join

COUNT = tl.constexpr(1024)


class IpcHandle(ctypes.Structure):
    _fields_ = [("bytes", ctypes.c_byte * 64)]


@triton.jit(do_not_specialize=["rank"])
def all_reduce(mailboxes, rank, values, total):
    """A mailbox holds the peer's count of runs, its owner's count, and two turns' values."""
    own = tl.load(mailboxes + rank).to(tl.pointer_type(tl.int32))
    peer = tl.load(mailboxes + 1 - rank).to(tl.pointer_type(tl.int32))
    run = tl.atomic_add(own + 1, 1) + 1
    i = tl.arange(0, COUNT)
    slot = 64 + run % 2 * COUNT + i
    tl.store(own + slot, tl.load(values + i))
    tl.debug_barrier()
    tl.atomic_xchg(peer, run, scope="sys")
    end = tl.extra.cuda.globaltimer() + 20_000_000_000
    while (tl.atomic_add(own, 0, scope="sys") < run) & (tl.extra.cuda.globaltimer() < end):
        pass
    tl.store(total + i, tl.load(values + i) + tl.load(peer + slot, volatile=True))


def open_mailboxes():
    driver, handle = ctypes.CDLL("libcuda.so.1"), IpcHandle()
    own, peer, handles = ctypes.c_uint64(), ctypes.c_uint64(), [None, None]
    assert driver.cuMemAlloc_v2(ctypes.byref(own), 16384) == 0
    assert driver.cuMemsetD8_v2(own, 0, 16384) == driver.cuCtxSynchronize() == 0
    assert driver.cuIpcGetMemHandle(ctypes.byref(handle), own) == 0
    dist.all_gather_object(handles, bytes(handle))
    theirs = IpcHandle.from_buffer_copy(handles[1 - rank])
    assert driver.cuIpcOpenMemHandle_v2(ctypes.byref(peer), theirs, 1) == 0
    addresses = [own.value, peer.value]
    return torch.tensor(addresses[::-1] if rank else addresses, device="cuda")


def step():
    total = torch.empty_like(state)
    all_reduce[(1,)](mailboxes, rank, state * 3 + rank, total)
    state.copy_(total % 1009 + rank)


rank = join("gloo")
state = torch.arange(1024, dtype=torch.int32, device="cuda")
mailboxes = open_mailboxes()
for _ in range(3):
    step()
    print(state.cpu().sum())
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    step()
for _ in range(3):
    graph.replay()
    print(state.cpu().sum())
dist.barrier()
dist.destroy_process_group()
