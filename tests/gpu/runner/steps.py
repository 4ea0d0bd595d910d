"""Runs one command within the time limits."""

import contextlib
import os
import signal
import subprocess
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

POLL_SECONDS = 0.05
GRACE_SECONDS = 3


@dataclass
class Limits:
    step_seconds: float
    # On the monotonic clock. An interrupt brings it forward.
    deadline: float

    def out_of_time(self) -> bool:
        return time.monotonic() >= self.deadline


@dataclass
class Step:
    name: str
    command: list[str]
    # None when the command did not end by itself.
    status: int | None = None
    output: str = ""
    seconds: float = 0
    report: dict[str, Any] | None = None
    problems: list[str] = field(default_factory=list)


class OutOfTime(Exception):
    """The run's deadline passed. It says nothing about the case."""


def run_step(step: Step, folder: Path, env: dict[str, str], limits: Limits) -> None:
    """Fills in the step's status, output and time."""
    if limits.out_of_time():
        raise OutOfTime
    start = time.monotonic()
    # A file, since a pipe would stay open for as long as any descendant lives.
    with tempfile.TemporaryFile() as output:
        try:
            process = subprocess.Popen(
                step.command,
                cwd=folder,
                env=os.environ | env,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        except OSError as error:
            step.problems.append(f"cannot run {step.command[0]}: {error.strerror}")
            return
        give_up = start + limits.step_seconds
        while process.poll() is None and time.monotonic() < min(give_up, limits.deadline):
            time.sleep(POLL_SECONDS)
        step.status, step.seconds = process.returncode, time.monotonic() - start
        if step.status is None:
            stop(process)
        output.seek(0)
        step.output = output.read().decode(errors="replace")
    if step.status is None:
        if limits.deadline < give_up:
            raise OutOfTime
        step.problems.append(f"timed out after {limits.step_seconds:g} s")


def stop(process: subprocess.Popen) -> None:
    # SIGTERM first, so that torchrun ends its workers, which have sessions of their own.
    for how in (signal.SIGTERM, signal.SIGKILL):
        with contextlib.suppress(ProcessLookupError, subprocess.TimeoutExpired):
            os.killpg(process.pid, how)
            process.wait(GRACE_SECONDS)
