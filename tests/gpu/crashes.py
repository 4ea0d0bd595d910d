#!/usr/bin/env python3
"""Ends a real PyTorch program, its recorder or both, and checks what the trace then holds."""

import argparse
import json
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

HERE = Path(__file__).resolve().parent
TIMEOUT_SECONDS = 110
SUM = "499500"
#: What crashing.py has launched when it says that it is ready.
READY_LAUNCHES = 3000


def expect(what: str, found: object, *allowed: object) -> None:
    if found not in allowed:
        raise AssertionError(f"{what} is {found!r}, not {' or '.join(map(repr, allowed))}")


class Run:
    """A recording of crashing.py, which has become ready."""

    def __init__(self, gtrace: str, folder: Path, how: str) -> None:
        self.gtrace, self.folder, self.log = gtrace, folder, ""
        (folder / "count").write_bytes(bytes(4))
        program = [sys.executable, str(HERE / "crashing.py"), "count", how]
        self.recorder = subprocess.Popen(
            [gtrace, "record", "-o", "trace", "--", *program],
            cwd=folder,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        words = self.recorder.stdout.readline().split()
        expect("the first line", words[:2], ["ready", SUM])
        self.pid = int(words[2])

    def finish(self, status: int) -> str:
        output, errors = self.recorder.communicate(timeout=TIMEOUT_SECONDS)
        self.log += errors
        expect("record's status", self.recorder.returncode, status)
        return output

    def command(self, status: int, verb: str, *flags: str) -> str:
        done = subprocess.run(
            [self.gtrace, verb, "trace", *flags],
            cwd=self.folder,
            capture_output=True,
            text=True,
            timeout=TIMEOUT_SECONDS,
        )
        self.log += done.stdout[-1500:] + done.stderr
        expect(f"{verb}'s status", done.returncode, status)
        return done.stdout

    def launches(self, status: int = 0) -> int:
        return self.command(status, "events", "--kernel", "BitwiseXor").count("\n")

    def expect_every_launch(self) -> None:
        returned = int.from_bytes((self.folder / "count").read_bytes(), "little")
        # One more may have been written and not yet counted.
        expect("the number of launches", self.launches(), returned, returned + 1)

    def replay(self, status: int) -> dict:
        self.command(status, "replay", "--report", "report.json")
        report = json.loads((self.folder / "report.json").read_text())
        expect("a readback's being equal", report["readbacks"]["equal"] > 0, True)
        return report


def killed(run: Run) -> None:
    time.sleep(random.uniform(0, 0.2))
    os.kill(run.pid, signal.SIGKILL)
    run.finish(128 + signal.SIGKILL)
    run.expect_every_launch()
    run.replay(0)


def segfault(run: Run) -> None:
    run.finish(128 + signal.SIGSEGV)
    run.expect_every_launch()
    run.replay(0)


def device_fault(run: Run) -> None:
    run.finish(1)
    run.expect_every_launch()
    expect("the findings", [it["kind"] for it in run.replay(1)["findings"]], ["device-fault"])


def expect_repairable(run: Run) -> None:
    expect("the number of launches", run.launches(3), READY_LAUNCHES)
    run.replay(3)
    run.command(0, "repair")
    run.replay(0)


def recorder_killed(run: Run) -> None:
    time.sleep(1)
    run.recorder.kill()
    expect("the program's result", run.finish(-signal.SIGKILL), f"sum {SUM}\n")
    expect_repairable(run)


def both_killed(run: Run) -> None:
    time.sleep(1)
    os.killpg(run.recorder.pid, signal.SIGKILL)
    run.finish(-signal.SIGKILL)
    expect_repairable(run)


CASES: dict[str, tuple[str, Callable[[Run], None]]] = {
    "recorder killed": ("outlive", recorder_killed),
    "illegal address": ("fault", device_fault),
    "device assertion": ("assertion", device_fault),
    "SIGKILL": ("endless", killed),
    "segfault": ("segfault", segfault),
    "both killed": ("outlive", both_killed),
}


def attempt(gtrace: str, name: str) -> bool:
    how, check = CASES[name]
    started, run = time.monotonic(), None
    with tempfile.TemporaryDirectory(prefix="gtrace-crashes-") as folder:
        try:
            run = Run(gtrace, Path(folder), how)
            check(run)
        except (AssertionError, subprocess.TimeoutExpired) as error:
            print(f"FAIL {name}: {error}\n{run.log if run else ''}", flush=True)
            return False
    print(f"ok   {name} ({time.monotonic() - started:.0f} s)", flush=True)
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gtrace", default=str(HERE.parents[1] / "dist/gtrace"))
    parser.add_argument("--jobs", type=int, default=3)
    options = parser.parse_args()
    gtrace = os.path.abspath(options.gtrace)
    with ThreadPoolExecutor(options.jobs) as pool:
        passed = list(pool.map(lambda name: attempt(gtrace, name), CASES))
    print(f"{sum(passed)} passed, {len(passed) - sum(passed)} failed")
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
