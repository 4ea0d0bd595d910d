"""A whole training step, with dropout and AdamW, is captured once and fed new batches."""

import torch
from training import small_mlp

model, batch = small_mlp()
model.insert(2, torch.nn.Dropout(0.1))
optimizer = torch.optim.AdamW(model.parameters(), capturable=True)


def step():
    loss = model(batch).square().mean()
    loss.backward()
    optimizer.step()
    return loss.detach()


side = torch.cuda.Stream()
side.wait_stream(torch.cuda.current_stream())
with torch.cuda.stream(side):
    for _ in range(3):
        step()
        optimizer.zero_grad()
torch.cuda.current_stream().wait_stream(side)

graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    loss = step()
for _ in range(4):
    batch.copy_(torch.randn(batch.shape))
    graph.replay()
    print(loss.item())
print(sum(weight.detach().cpu().double().sum() for weight in model.parameters()))
