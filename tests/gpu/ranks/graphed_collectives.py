"""Collectives in a CUDA graph, whose memory later nodes reuse. The profiler covers later runs."""

import torch
import torch.distributed as dist
from loopback import join

join()
batch = torch.randn(5000, device="cuda")


def step():
    hidden = batch.sin()
    dist.all_reduce(hidden)
    gathered = torch.empty(10_000, device="cuda")
    dist.all_gather_into_tensor(gathered, hidden.cos() + batch, async_op=True).wait()
    return (gathered * 3).tanh()


step()
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph, capture_error_mode="thread_local"):
    result = step()
for run in range(8):
    if run == 2:
        torch.cuda.profiler.start()
    if run == 6:
        torch.cuda.profiler.stop()
    graph.replay()
    batch += result[:5000] - result[5000:] * 0.5
    if run % 2:
        print(batch.cpu().double().sum().item())
graph.reset()
dist.destroy_process_group()
