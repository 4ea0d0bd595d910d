"""Runs a PyTorch program when it has a lock, so that only imports overlap with its rivals.

Arguments: LOCK PROGRAM [ARGUMENT...]
"""

import fcntl
import runpy
import sys

import torch
import torch._inductor.compile_fx

torch.cuda.init()
with open(sys.argv[1], "w") as lock:
    fcntl.flock(lock, fcntl.LOCK_EX)
    sys.argv = sys.argv[2:]
    runpy.run_path(sys.argv[0], run_name="__main__")
