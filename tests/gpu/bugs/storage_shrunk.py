"""An ATen kernel runs on a tensor whose storage was cut to three quarters of its size."""

import torch

weight = torch.ones(1000, device="cuda")
shard = weight[:750]
weight.untyped_storage().resize_(3000)
weight.add_(1)  # guilty
print(shard.cpu().sum().item())
