"""cuBLAS adds products to an accumulator that came from torch.empty."""

import torch

torch.manual_seed(0)
inputs = torch.randn(3, 64, 32, device="cuda")
errors = torch.randn(3, 32, 48, device="cuda")
gradient = torch.empty(64, 48, device="cuda")
for left, right in zip(inputs, errors, strict=True):
    gradient.addmm_(left, right)  # guilty
print(gradient.cpu().sum().item())
