"""Each of PyTorch's collectives, with every result read back."""

import os

import torch
import torch.distributed as dist
from loopback import join

rank = join()


def fresh(count=3000):
    return torch.randn(count, device="cuda")


def show(*tensors):
    print([(tensor * 2).cpu().double().sum().item() for tensor in tensors])


summed, told, reduced = fresh(), fresh(), fresh()
dist.all_reduce(summed)
dist.broadcast(told, 1)
dist.reduce(reduced, 0)
show(summed, told, reduced)

gathered, scattered = fresh(6000), fresh(1500)
dist.all_gather_into_tensor(gathered, fresh())
dist.reduce_scatter_tensor(scattered, fresh())
show(gathered, scattered)

# PyTorch's all-to-all takes a non-blocking communicator's "in progress" for an error.
if "TORCH_NCCL_USE_COMM_NONBLOCKING" not in os.environ:
    swapped, parts, part = fresh(), [fresh(), fresh()], fresh()
    dist.all_to_all_single(swapped, fresh())
    dist.gather(fresh(), parts if rank == 0 else None, 0)
    dist.scatter(part, [fresh(), fresh()] if rank == 1 else None, 1)
    show(swapped, *parts, part)

received = fresh().half()
exchange = [
    dist.P2POp(dist.isend, fresh().half(), 1 - rank),
    dist.P2POp(dist.irecv, received, 1 - rank),
]
for work in dist.batch_isend_irecv(exchange):
    work.wait()
show(received)

# The first is larger than the buffer that results pass through.
overlapped = [fresh(9_000_001), fresh(7)]
for work in [dist.all_reduce(tensor, async_op=True) for tensor in overlapped]:
    work.wait()
show(*overlapped)

dist.barrier()
dist.destroy_process_group()
