"""Prints the GB/s of uploads that neither compress nor repeat. Argument: gigabytes."""

import sys
import time

import torch

WORDS = 12_500_000
WORDS_IN_PAGE = 512

source = torch.randint(-(2**63), 2**63 - 1, (WORDS,), dtype=torch.int64).pin_memory()
target = torch.empty_like(source, device="cuda")
stamps = source.numpy()[::WORDS_IN_PAGE]
uploads = round(float(sys.argv[1]) * 1e9 / source.nbytes)
start = time.perf_counter()
for _ in range(uploads):
    stamps += 1
    target.copy_(source)
print(f"{uploads * source.nbytes / 1e9 / (time.perf_counter() - start):.3f}")
