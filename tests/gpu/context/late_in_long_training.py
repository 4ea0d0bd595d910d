"""bugs/late_in_training.py as a long job: a bad token id, and a kill. Argument: seconds to run."""

import os
import signal
import sys
import time
from pathlib import Path

import torch

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "bugs"))
from kernels import scatter

torch.manual_seed(0)
seen = torch.zeros(1280, device="cuda")
model = torch.nn.Sequential(torch.nn.Linear(64, 64), torch.nn.Linear(64, 1)).cuda()
optimizer = torch.optim.AdamW(model.parameters())
end = time.monotonic() + float(sys.argv[1])
steps_left = -1
while steps_left != 0:
    tokens = torch.randint(1280, (32,))
    if steps_left < 0 and time.monotonic() > end:
        tokens[7], steps_left = 1300, 3
    scatter[(32,)](seen, tokens.cuda())  # guilty
    loss = model(torch.randn(32, 64, device="cuda")).square().mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    steps_left -= 1
os.kill(os.getpid(), signal.SIGKILL)
