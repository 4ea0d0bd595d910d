"""Two NCCL ranks on one GPU. For each line on stdin, prints the median milliseconds per step."""

import multiprocessing
import os
import statistics
import sys
import tempfile
import time
from multiprocessing.connection import Connection

STEPS = 30


def serve(rank: int, store: str, requests: Connection) -> None:
    # NCCL refuses two ranks on one GPU unless they seem to be on different hosts.
    os.environ.update(NCCL_HOSTID=f"rank{rank}", NCCL_SOCKET_IFNAME="lo", NCCL_IB_DISABLE="1")
    import torch
    from torch import distributed, nn

    distributed.init_process_group("nccl", f"file://{store}", rank=rank, world_size=2)
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(512, 1000), nn.GELU(), nn.LayerNorm(1000), nn.Linear(1000, 10))
    parallel = nn.parallel.DistributedDataParallel(model.cuda())
    batch = torch.randn(250, 512).cuda()
    optimizer = torch.optim.AdamW(model.parameters())
    while requests.recv():
        durations = []
        for _ in range(STEPS):
            start = time.perf_counter()
            optimizer.zero_grad()
            loss = parallel(batch + rank).square().mean()
            loss.backward()
            optimizer.step()
            loss.item()
            durations.append(time.perf_counter() - start)
        requests.send(statistics.median(durations) * 1e3)
    distributed.destroy_process_group()


def main(store: str) -> None:
    context = multiprocessing.get_context("spawn")
    ranks = {}
    for rank in range(2):
        ours, theirs = context.Pipe()
        ranks[ours] = context.Process(target=serve, args=(rank, store, theirs), daemon=True)
        ranks[ours].start()
        theirs.close()
    for _ in sys.stdin:
        for pipe in ranks:
            pipe.send(True)
        # In the order of arrival, so that a rank's death ends the wait for the other.
        first = multiprocessing.connection.wait(ranks)[0]
        times = [pipe.recv() for pipe in sorted(ranks, key=lambda pipe: pipe is not first)]
        print(f"{max(times):.3f}", flush=True)
    for pipe in ranks:
        pipe.send(False)
    for process in ranks.values():
        process.join()
    sys.exit(any(process.exitcode for process in ranks.values()))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(f"{folder}/store")
