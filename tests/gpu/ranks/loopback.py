"""Makes two ranks of a program, on one GPU. Forking spares a launcher and a second import."""

import os
import shutil
import tempfile


def fork():
    """Returns the rank, in each of two children. The parent waits for them, and exits."""
    folder = tempfile.mkdtemp()
    os.environ.update(STORE=f"file://{folder}/store", NCCL_SOCKET_IFNAME="lo", NCCL_IB_DISABLE="1")
    for rank in range(2):
        if os.fork() == 0:
            # NCCL refuses two ranks on one GPU unless they seem to be on different hosts.
            os.environ.update(RANK=str(rank), NCCL_HOSTID=f"rank{rank}")
            return rank
    statuses = [os.wait()[1] for _ in range(2)]
    shutil.rmtree(folder)
    raise SystemExit(any(statuses))


def join(backend="nccl"):
    """The same, in a process group of PyTorch's."""
    import torch

    rank = fork()
    torch.cuda.set_device(0)
    torch.manual_seed(rank)
    device = torch.device("cuda", 0) if backend == "nccl" else None
    torch.distributed.init_process_group(
        backend, os.environ["STORE"], rank=rank, world_size=2, device_id=device
    )
    return rank
