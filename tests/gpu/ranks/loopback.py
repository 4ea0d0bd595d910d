"""Joins two NCCL ranks that share one GPU. Start the programs beside this file with torchrun."""

import os

import torch
import torch.distributed as dist


def join():
    """Returns the rank."""
    rank = int(os.environ["RANK"])
    # NCCL refuses two ranks on one GPU unless they seem to be on different hosts.
    os.environ.update(NCCL_HOSTID=f"rank{rank}", NCCL_SOCKET_IFNAME="lo", NCCL_IB_DISABLE="1")
    torch.cuda.set_device(0)
    torch.manual_seed(rank)
    dist.init_process_group("nccl", device_id=torch.device("cuda", 0))
    return rank
