"""Sharded training, with each step in an NVTX range. With `overrun`, rank 1 has a bug in step 4."""

import sys

import torch
import torch.distributed as dist
import triton
import triton.language as tl
from loopback import join
from torch import nn
from torch.distributed.fsdp import fully_shard


@triton.jit
def halve(values, count):
    i = tl.arange(0, 1024)
    tl.store(values + i, tl.load(values + i, mask=i < count) * 0.5, mask=i < count)


rank = join()
torch.manual_seed(0)
layers = [nn.Sequential(nn.Linear(500, 1001), nn.GELU(), nn.Linear(1001, 500)) for _ in range(3)]
model = nn.Sequential(*layers).cuda()
for module in [*layers, model]:
    fully_shard(module)
optimizer = torch.optim.AdamW(model.parameters())
torch.manual_seed(1 + rank)

# A window that opens after so many launches finds the ranks at different points.
for _ in range(40 * rank):
    torch.ones(1, device="cuda")

for step in range(1, 7):
    with torch.cuda.nvtx.range("step"):
        batch = torch.randn(64, 500, device="cuda")
        weights = torch.rand(500, device="cuda")
        has_bug = "overrun" in sys.argv and (rank, step) == (1, 4)
        halve[(1,)](weights, 508 if has_bug else 500)  # guilty
        optimizer.zero_grad()
        loss = (model(batch) * weights).square().mean()
        loss.backward()
        optimizer.step()
        shards = [weight.to_local().detach().cpu() for weight in model.parameters()]
        print(loss.item(), sum(shard.double().sum() for shard in shards))
dist.destroy_process_group()
