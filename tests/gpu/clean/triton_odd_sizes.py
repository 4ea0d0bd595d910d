"""Triton's matmul and softmax at odd sizes: masked lanes point far outside their tensors."""

import torch
import triton
import triton.language as tl


@triton.jit
def matmul(left, right, result, rows, columns, depth, TILE: tl.constexpr):
    row = tl.program_id(0) * TILE + tl.arange(0, TILE)[:, None]
    column = tl.program_id(1) * TILE + tl.arange(0, TILE)[None, :]
    total = tl.zeros((TILE, TILE), tl.float32)
    for start in range(0, depth, TILE):
        k = start + tl.arange(0, TILE)
        across, down = k[None, :], k[:, None]
        a = tl.load(left + row * depth + across, (row < rows) & (across < depth), 0.0)
        b = tl.load(right + down * columns + column, (down < depth) & (column < columns), 0.0)
        total += tl.dot(a, b)
    tl.store(result + row * columns + column, total, (row < rows) & (column < columns))


@triton.jit
def softmax(scores, result, columns, WIDTH: tl.constexpr):
    column = tl.arange(0, WIDTH)
    i = tl.program_id(0) * columns + column
    row = tl.load(scores + i, column < columns, -float("inf"))
    weights = tl.exp(row - tl.max(row, 0))
    tl.store(result + i, weights / tl.sum(weights, 0), column < columns)


torch.manual_seed(0)
for rows, columns, depth in [(67, 131, 45), (3, 7, 5), (100, 80, 208)]:
    left, right = torch.randn(rows, depth).half(), torch.randn(depth, columns).half()
    scores, result = (torch.empty(rows, columns, device="cuda") for _ in range(2))
    grid = triton.cdiv(rows, 64), triton.cdiv(columns, 64)
    matmul[grid](left.cuda(), right.cuda(), scores, rows, columns, depth, TILE=64)
    softmax[(rows,)](scores, result, columns, WIDTH=256)
    expected = (left.float() @ right.float()).softmax(1)
    torch.testing.assert_close(result.cpu(), expected, atol=1e-2, rtol=0)
    print(expected.max().item())
