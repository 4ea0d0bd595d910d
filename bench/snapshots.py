#!/usr/bin/env python3
"""What snapshots and the flight recorder cost a large model that is serving."""

import argparse
import contextlib
import json
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from suite.processes import Command, Failure, run

BENCH = Path(__file__).resolve().parent
PLAIN_SECONDS = 3
# So that the run holds a second snapshot.
EXTRA_SECONDS = 1


def run_watched(command: Command) -> tuple[str, int]:
    """Returns the output, and the peak resident bytes of the command's own process."""
    peak = 0
    with tempfile.TemporaryFile("w+") as output:
        with subprocess.Popen(command, stdout=output) as process:
            while process.poll() is None:
                with contextlib.suppress(OSError, TypeError):
                    status = Path(f"/proc/{process.pid}/status").read_text()
                    peak = 1024 * int(re.search(r"VmHWM:\s*(\d+)", status)[1])
                time.sleep(0.05)
        if process.returncode != 0:
            raise Failure(command, f"status {process.returncode}")
        output.seek(0)
        return output.read(), peak


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gtrace", type=Path, default=BENCH.parent / "dist/gtrace")
    parser.add_argument("--gigabytes", type=float, default=20)
    parser.add_argument("--keep-last", type=float, default=60)
    options = parser.parse_args()
    serving = [sys.executable, BENCH / "serving.py", str(options.gigabytes)]
    plain = json.loads(run([*serving, str(PLAIN_SECONDS)]))["durations"][1:]
    with tempfile.TemporaryDirectory() as trace:
        flags = ["-o", trace, "--profiler-api", "--keep-last", str(options.keep_last)]
        seconds = str(options.keep_last + EXTRA_SECONDS)
        output, peak = run_watched([options.gtrace, "record", *flags, "--", *serving, seconds])
        windows = len(list(Path(trace).glob("*/pid-*/image-*/chunk-*")))
    recorded = json.loads(output)
    first, *later = recorded["durations"]
    rate = recorded["bytes"] / first / 1e9
    cost = 100 * (statistics.mean(later) / statistics.mean(plain) - 1)
    rows = [
        (f"first snapshot: {first:.1f} s, {rate:.2f} GB/s", rate >= 1),
        (f"recorder's peak memory: {peak / 1e6:.0f} MB", 0 < peak < 2e9),
        (f"windows kept: {windows}", windows > 1),
        (f"longest request after it, with a snapshot: {max(later):.2f} s", max(later) <= 2),
        (f"mean request: {1e3 * statistics.mean(plain):.2f} ms plain, {cost:+.1f}%", cost <= 5),
    ]
    for text, is_met in rows:
        print(f"{'met   ' if is_met else 'SHORT '} {text}")
    return 0 if all(is_met for _, is_met in rows) else 1


if __name__ == "__main__":
    sys.exit(main())
