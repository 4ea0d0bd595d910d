"""Threads share CuPy's pool, and each frees arrays that another made. One has a hook of its own."""

import io
from concurrent.futures import ThreadPoolExecutor

import cupy
from cupy.cuda.memory_hooks import DebugPrintHook
from cupyx.profiler import time_range


def make(count):
    with time_range("make"):
        # CuPy ships its sum of floats. One of small integers is compiled anew for many sizes.
        return cupy.arange(count, dtype=cupy.float64) * 2


def consume(arrays):
    return sum(int(arrays.pop().sum()) for _ in range(len(arrays)))


counts = range(1, 4000, 167)
with ThreadPoolExecutor(4) as makers, ThreadPoolExecutor(2) as consumers:
    batches = ([*makers.map(make, counts)] for _ in range(4))
    totals = [*consumers.map(consume, batches)]
assert totals == [sum(count * (count - 1) for count in counts)] * 4

log = io.StringIO()
with DebugPrintHook(file=log):
    assert consume([make(10)]) == 90
assert '"hook":"malloc"' in log.getvalue() and '"hook":"free"' in log.getvalue()
