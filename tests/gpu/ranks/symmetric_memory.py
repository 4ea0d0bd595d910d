"""PyTorch's own all-reduce kernel, over memory that the ranks map from each other."""

import torch
import torch.distributed as dist
import torch.distributed._symmetric_memory as symmetric
from loopback import join

rank = join()
shared = symmetric.empty(4096, device="cuda")
symmetric.rendezvous(shared, dist.group.WORLD)
state = torch.randn(4096, device="cuda")
for _ in range(3):
    shared.copy_(state.sin() + rank)
    total = torch.ops.symm_mem.one_shot_all_reduce(shared, "sum", dist.group.WORLD.group_name)
    state = total.cos() * 2 + state
    print(state.cpu().double().sum())
dist.barrier()
dist.destroy_process_group()
