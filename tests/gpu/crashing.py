"""crashing.py COUNT_FILE HOW: counts its own launches in a file, and ends as HOW says."""

import ctypes
import mmap
import os
import sys
import time

import torch
import triton
import triton.language as tl

LAUNCHES = 3000


@triton.jit
def stray(pointer, offset):  # noqa: ANN001, ANN201
    tl.store(pointer + offset, 1)


count_path, how = sys.argv[1:]
with open(count_path, "r+b") as file:
    count = ctypes.c_uint32.from_buffer(mmap.mmap(file.fileno(), 4))
words = torch.arange(1000, device="cuda", dtype=torch.int32)


def launch(times: int) -> None:
    for _ in range(times):
        words.bitwise_xor_(1)
        count.value += 1


launch(LAUNCHES)
print("ready", words.sum().item(), os.getpid(), flush=True)
if how == "endless":
    launch(10**7)
elif how == "segfault":
    ctypes.string_at(8)
elif how == "fault":
    stray[(1,)](words, 1 << 40)
elif how == "assertion":
    words[torch.tensor([10**6], device="cuda")]
elif how == "outlive":
    time.sleep(1.5)
    launch(100 * LAUNCHES)
print("sum", words.sum().item())
