"""Runs a Python program under torch.profiler. Arguments: [--export JSON] PROGRAM [ARGUMENT...]"""

import runpy
import sys

from torch.profiler import ProfilerActivity, profile

own_arguments = sys.argv
export = sys.argv[2] if sys.argv[1] == "--export" else None
sys.argv = sys.argv[3 if export else 1 :]
with profile(activities=[ProfilerActivity.CPU, ProfilerActivity.CUDA]) as profiler:
    runpy.run_path(sys.argv[0], run_name="__main__")
sys.argv = own_arguments
if export:
    profiler.export_chrome_trace(export)
