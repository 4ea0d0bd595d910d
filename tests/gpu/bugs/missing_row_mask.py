"""A float64 tile kernel masks its columns but not its rows: the last tile has 14 too many."""

import torch
import triton
import triton.language as tl


@triton.jit
def write_distances(matrix, columns, pitch):
    row = tl.program_id(0) * 16 + tl.arange(0, 16)[:, None]
    column = tl.arange(0, 64)[None, :]
    distance = tl.abs(row - column).to(tl.float64)
    tl.store(matrix + row * pitch + column, distance, mask=column < columns)


matrix = torch.zeros(50, 48, dtype=torch.float64, device="cuda")[:, :45]
write_distances[(triton.cdiv(50, 16),)](matrix, 45, matrix.stride(0))  # guilty
print(matrix.sum().item())
