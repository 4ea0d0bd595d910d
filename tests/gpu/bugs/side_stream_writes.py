"""A tensor is freed while a side stream has yet to update it, and an upload takes its place."""

import torch

counters = torch.zeros(640, device="cuda")
counters.add_(1)  # loads the kernel, which would wait for the side stream
side = torch.cuda.Stream()
side.wait_stream(torch.cuda.current_stream())
with torch.cuda.stream(side):
    torch.cuda._sleep(200_000_000)
    counters.add_(1)  # guilty
del counters
batch = torch.full((640,), 5.0).cuda()
torch.cuda.synchronize()
print(batch.cpu().sum().item())
