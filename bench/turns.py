"""Runs a Python program once for each line on stdin, so that its imports are paid for once."""

import runpy
import sys

sys.argv = sys.argv[1:]
for _ in sys.stdin:
    runpy.run_path(sys.argv[0], run_name="__main__")
    sys.stdout.flush()
