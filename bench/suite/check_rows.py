"""The rows for the whole of `gtrace check`, recording included."""

import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from functools import partial

from .gpu_rows import SANITIZED_STEPS, SANITIZER, TRAINING, TURNS, turn_of
from .processes import Command, at_once, run, seconds_of
from .replays import prepare, trace_of
from .setting import BENCH, GUARDS, Row, Setting
from .tables import Table, sample

CHECKED_STEPS = (30, 230)
FINE_TUNING_STEPS = 10
# About 100,000 launches.
LATE_OVERRUNS = ("late_overruns", 160)
SHORT_TRAINING = (TRAINING, CHECKED_STEPS[0])
USED_MEBIBYTES = ["nvidia-smi", "--query-gpu=memory.used", "--format=csv,noheader,nounits"]


def run_checked(setting: Setting, program: Command) -> None:
    trace = setting.folder / "checked"
    try:
        run([setting.gtrace, "check", "-o", trace, "--", *program])
    finally:
        shutil.rmtree(trace, ignore_errors=True)


def check(setting: Setting) -> Iterator[Table]:
    """all of `gtrace check` for a training step, beside memcheck with the allocator off"""

    def seconds(steps: int) -> float:
        start = time.perf_counter()
        run_checked(setting, [sys.executable, BENCH / f"{TRAINING}.py", str(steps)])
        return time.perf_counter() - start

    def step() -> float:
        short, long = CHECKED_STEPS
        return 1e3 * (seconds(long) - seconds(short)) / (long - short)

    sanitized = setting.standing_by([*SANITIZER, *TURNS], {"PYTORCH_NO_CUDA_MEMORY_CACHING": "1"})
    peers = {
        "the program": turn_of(setting.standing_by(TURNS), TRAINING),
        "memcheck, allocator off": partial(sanitized.take_turn, TRAINING, SANITIZED_STEPS),
    }
    at_once(peers.values())
    table = sample("training step, ms", {**peers, "check": step}, setting.rounds)
    table.aim("check, in plain steps", table.figure("check") / table.figure("the program"), most=3)
    factor = table.figure("memcheck, allocator off") / table.figure("check")
    table.aim("check, times faster than memcheck", factor, least=20)
    yield table


def check_memory(setting: Setting) -> Iterator[Table]:
    """the GPU's peak memory under `gtrace check`, for a model of a billion parameters"""
    program = [sys.executable, BENCH / "fine_tuning.py", str(FINE_TUNING_STEPS)]

    def peak_gigabytes(is_checked: bool) -> float:
        command = [*USED_MEBIBYTES, "--id=0", "--loop-ms=20"]
        with (setting.folder / "used").open("w+") as samples:
            with subprocess.Popen(command, stdout=samples) as watcher:
                try:
                    run_checked(setting, program) if is_checked else run(program)
                finally:
                    watcher.terminate()
            samples.seek(0)
            return max(map(int, samples.read().split())) * 2**20 / 1e9

    variants = {
        "the program": partial(peak_gigabytes, False),
        "check": partial(peak_gigabytes, True),
    }
    table = sample("peak device memory, GB", variants, setting.rounds)
    table.aim("check", table.figure("check"), most=1.1 * table.figure("the program") + 1)
    yield table


def findings(setting: Setting) -> Iterator[Table]:
    """a further finding after 100,000 launches, and a finding's place inside its kernel"""
    prepare(setting, [])
    trace = trace_of(setting, *LATE_OVERRUNS)

    def seconds(kernels: str, *flags: str) -> float:
        command = [setting.gtrace, "replay", trace, *GUARDS, "--kernel-filter", kernels, *flags]
        return seconds_of(command, 1)

    variants = {
        "one finding": partial(seconds, "overrun_first", "--no-inside"),
        "three findings": partial(seconds, "overrun", "--no-inside"),
        "one finding, with inside": partial(seconds, "overrun_first"),
    }
    table = sample("guarding only the last kernels, s", variants, setting.rounds)
    table.aim("inside", table.extra("one finding, with inside"), most=5)
    yield table


def in_kernel(setting: Setting) -> Iterator[Table]:
    """what `--in-kernel` adds to the replay of training steps"""
    prepare(setting, [])
    trace = trace_of(setting, *SHORT_TRAINING)

    def seconds(*flags: str) -> float:
        return seconds_of([setting.gtrace, "replay", trace, *flags])

    variants = {
        "replay": seconds,
        "--in-kernel": partial(seconds, "--in-kernel"),
        "with PyTorch's kernels": partial(seconds, "--in-kernel", "--kernel-filter", "at::native"),
    }
    table = sample(f"{CHECKED_STEPS[0]} steps, s", variants, setting.rounds)
    table.aim("--in-kernel", table.extra("with PyTorch's kernels"), most=60)
    yield table


CHECK_ROWS = [
    Row(check, 1),
    Row(check_memory, 1),
    Row(findings, 1, {LATE_OVERRUNS}),
    Row(in_kernel, 1, {SHORT_TRAINING}),
]
