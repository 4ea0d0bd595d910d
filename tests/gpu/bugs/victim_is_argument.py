"""Only one of two caches was grown, so a key lands among the values of the same launch."""

import torch
import triton
import triton.language as tl


@triton.jit
def append_token(keys, values, slot):
    i = slot * 64 + tl.arange(0, 64)
    tl.store(keys + i, 1.0)
    tl.store(values + i, 2.0)


keys = torch.zeros(8, 64, device="cuda")
values = torch.zeros(16, 64, device="cuda")
append_token[(1,)](keys, values, 8)  # guilty
print(values.cpu()[0].sum().item())
