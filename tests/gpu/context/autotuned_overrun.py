"""One autotune configuration overruns, for one of the test's parameters. Every test passes."""

from functools import partial

import pytest
import torch
import triton
import triton.language as tl
import triton.testing


@triton.autotune(
    configs=[
        triton.Config({"TILE": 128}, num_warps=1),
        triton.Config({"TILE": 512}, num_warps=8),
        triton.Config({"TILE": 256}, num_warps=2),
    ],
    key=["count"],
    do_bench=partial(triton.testing.do_bench, warmup=0, rep=0),
)
@triton.jit
def fill_tiles(target, count, TILE: tl.constexpr):
    # There is no mask, so `count` must be a multiple of the tile.
    tl.store(target + tl.program_id(0) * TILE + tl.arange(0, TILE), 1.0)


@pytest.mark.parametrize("count", [1024, 1280, 2048])
def test_fill(count):
    target = torch.zeros(count, device="cuda")
    with torch.cuda.nvtx.range("tuning"):
        fill_tiles[lambda meta: (triton.cdiv(count, meta["TILE"]),)](target, count)  # guilty
    assert target.sum().item() == count
