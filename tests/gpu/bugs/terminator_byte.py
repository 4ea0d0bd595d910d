"""A terminator is written one byte past an int8 tensor of odd length."""

import torch
import triton
import triton.language as tl


@triton.jit
def terminate(text, length):
    tl.store(text + length, 10)


text = torch.full((1001,), 65, dtype=torch.int8, device="cuda")
terminate[(1,)](text, len(text))  # guilty
print(text.cpu().sum().item())
