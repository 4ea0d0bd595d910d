"""The largest value falls into bin 100 of 100, and an atomic addition counts it there."""

import torch
import triton
import triton.language as tl


@triton.jit
def histogram(values, counts, bins, COUNT: tl.constexpr):
    value = tl.load(values + tl.arange(0, COUNT))
    tl.atomic_add(counts + (value * bins).to(tl.int32), 1)


torch.manual_seed(0)
values = torch.rand(1024)
values /= values.max()
counts = torch.zeros(100, dtype=torch.int32, device="cuda")
histogram[(1,)](values.cuda(), counts, len(counts), COUNT=1024)  # guilty
print(counts.cpu().sum().item())
