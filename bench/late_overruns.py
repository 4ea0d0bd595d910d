"""The steps of training_steps.py, and then three kernels that overrun. Argument: steps."""

import sys

import torch
import triton
import triton.language as tl
from training_steps import measure


@triton.jit
def overrun_first(target: tl.tensor) -> None:
    tl.store(target + tl.arange(0, 128), 1.0)


@triton.jit
def overrun_second(target: tl.tensor) -> None:
    tl.store(target + tl.arange(0, 128), 2.0)


@triton.jit
def overrun_third(target: tl.tensor) -> None:
    tl.store(target + tl.arange(0, 128), 3.0)


measure(int(sys.argv[1]))
for kernel in (overrun_first, overrun_second, overrun_third):
    kernel[(1,)](torch.zeros(64, device="cuda"))
torch.cuda.synchronize()
