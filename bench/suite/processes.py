"""Starts the programs that are measured. A time from a run that failed would mean nothing."""

import contextlib
import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

Command = Sequence[str | Path]

SHOWN_CHARACTERS = 3000
SECONDS_TO_END = 60
MAX_TASKS = 32


class Failure(Exception):
    def __init__(self, command: Command, how: str, output: str = "") -> None:
        super().__init__(f"{output[-SHOWN_CHARACTERS:]}\n{' '.join(map(str, command))}: {how}")


def run(command: Command, status: int = 0) -> str:
    """Returns the command's output."""
    try:
        done = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    except OSError as error:
        raise Failure(command, error.strerror) from None
    if done.returncode != status:
        raise Failure(command, f"status {done.returncode}", done.stdout + done.stderr)
    return done.stdout.strip()


def seconds_of(command: Command, status: int = 0) -> float:
    start = time.perf_counter()
    run(command, status)
    return time.perf_counter() - start


def timed_lines(command: Command) -> tuple[list[tuple[float, str]], float]:
    """Returns each line of the command's output with its time, and the time of its end."""
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, text=True, **pipes) as process:
        assert process.stdout
        lines = [(time.perf_counter(), line) for line in process.stdout]
    if process.returncode != 0:
        raise Failure(command, f"status {process.returncode}", "".join(it for _, it in lines))
    return lines, time.perf_counter()


@dataclass
class Usage:
    """Of a command and the processes that it waited for."""

    processor_seconds: float
    # Of the largest process.
    peak_megabytes: float
    output: str


def usage_of(command: Command, env: Mapping[str, str], *, is_quiet: bool = False) -> Usage:
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        process = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL if is_quiet else output,
            stderr=errors,
            env={**os.environ, **env},
        )
        _, status, used = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
        if process.returncode != 0:
            raise Failure(command, f"status {process.returncode}", output.read() + errors.read())
        megabytes = used.ru_maxrss * 1024 / 1e6
        return Usage(used.ru_utime + used.ru_stime, megabytes, output.read())


def at_once(tasks: Iterable[Callable[[], object]]) -> None:
    """For preparations, which are not timed."""
    with ThreadPoolExecutor(MAX_TASKS) as pool:
        list(pool.map(lambda task: task(), tasks))


class Standby:
    """A program under turns.py. It stays alive, so that turns follow each other within seconds."""

    def __init__(self, command: Command, env: Mapping[str, str] | None = None) -> None:
        self.command = command
        self.errors = tempfile.TemporaryFile("w+")  # noqa: SIM115
        try:
            self.process = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self.errors,
                env={**os.environ, **(env or {})},
                text=True,
            )
        except OSError as error:
            raise Failure(command, error.strerror) from None

    def take_turn(self, program: str = "", count: int = 0) -> float:
        """Returns the number that the program prints. Tools print their own lines around it."""
        assert self.process.stdin
        assert self.process.stdout
        with contextlib.suppress(BrokenPipeError):
            print(program, count, file=self.process.stdin, flush=True)
        for line in self.process.stdout:
            with contextlib.suppress(ValueError):
                return float(line)
        raise self.failure(f"status {self.process.wait()}")

    def dismiss(self) -> None:
        """Lets it end, without waiting."""
        if self.process.stdin:
            with contextlib.suppress(BrokenPipeError):
                self.process.stdin.close()
            self.process.stdin = None

    def failure(self, how: str) -> Failure:
        self.errors.seek(0)
        return Failure(self.command, how, self.errors.read())

    def __enter__(self) -> "Standby":
        return self

    def __exit__(self, error_type: type | None, *_: object) -> None:
        """A recording that was cut short shows only in the status."""
        with self.errors:
            try:
                self.process.communicate(timeout=SECONDS_TO_END)
            except subprocess.TimeoutExpired:
                self.process.kill()
            if self.process.wait() != 0 and error_type is None:
                raise self.failure(f"status {self.process.returncode}")
