"""Runs PyTorch programs once it has a lock, so that only its imports overlap with its rivals'.

Arguments: LOCK EXPORTS PROGRAM... Each program runs in an NVTX range of its name, or unless
EXPORTS is `-`, under torch.profiler, whose traces go to that folder.
"""

import fcntl
import runpy
import sys
from pathlib import Path

import torch
import torch._inductor.compile_fx
from torch.profiler import ProfilerActivity, profile

lock, exports, *programs = sys.argv[1:]
torch.cuda.init()
with open(lock, "w") as held:
    fcntl.flock(held, fcntl.LOCK_EX)
    for program in map(Path, programs):
        if exports == "-":
            with torch.cuda.nvtx.range(program.stem):
                runpy.run_path(str(program), run_name="__main__")
        else:
            with profile(activities=[ProfilerActivity.CUDA]) as profiler:
                runpy.run_path(str(program), run_name="__main__")
            profiler.export_chrome_trace(f"{exports}/{program.stem}.json")
