"""Runs a Python program once for each line on stdin, so that its imports are paid for once."""

import contextlib
import gc
import io
import runpy
import sys

sys.argv = sys.argv[1:]
for _ in sys.stdin:
    # The answer waits until all is tidied up, which would otherwise slow the next variant's turn.
    with contextlib.redirect_stdout(io.StringIO()) as answer:
        runpy.run_path(sys.argv[0], run_name="__main__")
    gc.collect()
    print(answer.getvalue(), end="", flush=True)
