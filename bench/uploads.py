"""Measures the GB/s of uploads that neither compress nor repeat."""

import time

import torch

WORDS = 12_500_000
WORDS_IN_PAGE = 512

source = torch.randint(-(2**63), 2**63 - 1, (WORDS,), dtype=torch.int64).pin_memory()
target = torch.empty_like(source, device="cuda")
stamps = source.numpy()[::WORDS_IN_PAGE]


def measure(gigabytes: int) -> float:
    uploads = round(gigabytes * 1e9 / source.nbytes)
    start = time.perf_counter()
    for _ in range(uploads):
        stamps[:] += 1
        target.copy_(source)
    return uploads * source.nbytes / 1e9 / (time.perf_counter() - start)
