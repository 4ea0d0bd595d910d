"""Keeps the programs of this folder alive, so that turns follow each other within a second.

For each line `PROGRAM COUNT` on stdin, prints what the program's `measure(COUNT)` returns.
"""

import argparse
import importlib
import sys
from contextlib import nullcontext

from torch.profiler import ProfilerActivity, profile

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--profile", action="store_true", help="take each turn under torch.profiler")
parser.add_argument("--export", metavar="JSON", help="and write its profile there")
options = parser.parse_args()

for line in sys.stdin:
    name, count = line.split()
    program = importlib.import_module(name)
    activities = [ProfilerActivity.CPU, ProfilerActivity.CUDA]
    with profile(activities=activities) if options.profile else nullcontext() as profiler:
        result = program.measure(int(count))
    if options.export:
        profiler.export_chrome_trace(options.export)
    # The answer waits until all is tidied up, which would otherwise slow the next variant's turn.
    del profiler
    print(result, flush=True)
