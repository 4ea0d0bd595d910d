"""The training loop that the programs beside this file share."""

import torch


def train(model, compute_loss, steps=3):
    """Runs AdamW steps, then reads every weight back to the host."""
    optimizer = torch.optim.AdamW(model.parameters())
    for _ in range(steps):
        optimizer.zero_grad()
        loss = compute_loss()
        loss.backward()
        optimizer.step()
        print(loss.item())
    print(sum(weight.detach().cpu().double().sum() for weight in model.parameters()))


def small_mlp():
    """Returns a seeded two-layer network and a batch for it."""
    torch.manual_seed(0)
    nn = torch.nn
    model = nn.Sequential(nn.Linear(512, 1000), nn.GELU(), nn.LayerNorm(1000), nn.Linear(1000, 10))
    return model.cuda(), torch.randn(250, 512).cuda()
