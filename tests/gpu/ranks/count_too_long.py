"""Rank 1 reduces 1,024 elements of a tensor whose memory has been cut to 1,000."""

import torch
import torch.distributed as dist
from loopback import join

rank = join()
gradients = torch.ones(1024, device="cuda")
if rank == 1:
    gradients.untyped_storage().resize_(4000)
dist.all_reduce(gradients)  # guilty
torch.cuda.synchronize()
dist.destroy_process_group()
