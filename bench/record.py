#!/usr/bin/env python3
"""Measures what recording costs on a real GPU and, with --replay, how fast a step replays.

The variants take turns, so that a drifting clock or a busy neighbour slows all of them alike.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path

BENCH = Path(__file__).resolve().parent
TITLES = {"training_steps": "training step, ms", "tiny_launches": "tiny operation, us"}
TRAINING: list[str | Path] = [sys.executable, BENCH / "training_steps.py"]
GUARDS = ["--guard-blocks", "--regions-strict"]
# Replaying both and subtracting cancels all that happens once, such as uploading the weights.
FEW_STEPS, MANY_STEPS = 5, 25
# Each takes a second or more, and the first is not counted.
SANITIZED_STEPS = 4


@dataclass
class Benchmark:
    title: str
    # Each takes one sample. The first is the baseline.
    variants: dict[str, Callable[[], float]]


def main() -> None:
    options = parse_command_line()
    gtrace = options.gtrace.resolve()

    print(run(["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"]))
    print(run([gtrace, "--version"]))
    with tempfile.TemporaryDirectory(prefix="gtrace-bench-") as folder, ExitStack() as stack:
        start = partial(recording_benchmark, gtrace=gtrace, folder=Path(folder), stack=stack)
        with ThreadPoolExecutor() as pool:
            benchmarks = dict(zip(options.programs, pool.map(start, options.programs), strict=True))
        if options.replay or options.guard_side:
            replays = replay_variants(gtrace, Path(folder), options.guard_side)
            benchmarks["training_steps"].variants |= replays
        if options.sanitizer:
            benchmarks["training_steps"].variants["compute-sanitizer"] = sanitized_step
        for benchmark in benchmarks.values():
            print_table(benchmark.title, take_samples(benchmark, options.rounds))


def parse_command_line() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--gtrace", type=Path, default=BENCH.parent / "dist/gtrace")
    add("--programs", nargs="+", choices=TITLES, default=list(TITLES), help="(default: all)")
    add("--rounds", type=int, default=5, help="samples of each (default: 5)")
    add("--replay", action="store_true", help="also time replays of the training step")
    add("--guard-side", choices=["before", "after"], help="--replay, and with one end guarded")
    add("--sanitizer", action="store_true", help="also time that step under compute-sanitizer")
    options = parser.parse_args()
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    needs_training = options.replay or options.guard_side or options.sanitizer
    if needs_training and "training_steps" not in options.programs:
        parser.error("--replay, --guard-side and --sanitizer need the program training_steps")
    return options


def recording_benchmark(name: str, gtrace: Path, folder: Path, stack: ExitStack) -> Benchmark:
    """Each variant is one process that stays alive, so turns follow each other within seconds."""
    program: list[str | Path] = [sys.executable, BENCH / "turns.py", BENCH / f"{name}.py"]
    commands = {"plain": program, "record": [gtrace, "record", "-o", folder / name, "--", *program]}
    variants: dict[str, Callable[[], float]] = {}
    for variant, command in commands.items():
        process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        variants[variant] = partial(take_turn, stack.enter_context(process))
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda warm_up: warm_up(), variants.values()))
    return Benchmark(TITLES[name], variants)


def take_turn(process: subprocess.Popen[bytes]) -> float:
    assert process.stdin
    assert process.stdout
    process.stdin.write(b"\n")
    process.stdin.flush()
    line = process.stdout.readline()
    return float(line) if line else sys.exit(f"{process.args} failed")


def sanitized_step() -> float:
    output = run(["compute-sanitizer", "--tool", "memcheck", *TRAINING, str(SANITIZED_STEPS)])
    return float([line for line in output.splitlines() if not line.startswith("=====")][-1])


def replay_variants(gtrace: Path, folder: Path, side: str | None) -> dict[str, Callable[[], float]]:
    def record_steps(steps: int) -> None:
        record(gtrace, folder / str(steps), [*TRAINING, str(steps)])

    with ThreadPoolExecutor() as pool:
        list(pool.map(record_steps, (FEW_STEPS, MANY_STEPS)))

    def seconds(steps: int, flags: list[str]) -> float:
        report = folder / "report.json"
        run([gtrace, "replay", folder / str(steps), *flags, "--report", report])
        times = json.loads(report.read_text())["seconds"]
        return times["total"] - times["startup"]

    def milliseconds_per_step(flags: list[str]) -> float:
        extra = seconds(MANY_STEPS, flags) - seconds(FEW_STEPS, flags)
        return extra / (MANY_STEPS - FEW_STEPS) * 1e3

    rows = {"replay": [], "replay, guarded": GUARDS}
    if side:
        rows[f"replay, guarded {side}"] = [*GUARDS, "--guard-side", side]
    return {name: partial(milliseconds_per_step, flags) for name, flags in rows.items()}


def take_samples(benchmark: Benchmark, rounds: int) -> dict[str, list[float]]:
    samples: dict[str, list[float]] = {name: [] for name in benchmark.variants}
    order = list(benchmark.variants)
    for _ in range(rounds):
        for name in order:
            samples[name].append(benchmark.variants[name]())
        order.reverse()
    return samples


def print_table(title: str, samples: dict[str, list[float]]) -> None:
    baseline = statistics.median(next(iter(samples.values())))
    print(f"\n{title:<24}{'median':>10}{'min':>10}{'max':>10}{'extra':>10}{'ratio':>8}")
    for name, values in samples.items():
        median = statistics.median(values)
        spread = f"{median:10.2f}{min(values):10.2f}{max(values):10.2f}"
        print(f"{name:<24}{spread}{median - baseline:+10.2f}{median / baseline:8.3f}", flush=True)


def record(gtrace: Path, trace: Path, program: list[str | Path]) -> str:
    return run([gtrace, "record", "-o", trace, "--", *program])


def run(command: list[str | Path]) -> str:
    """Returns the command's output. A time from a run that failed would mean nothing."""
    try:
        done = subprocess.run(command, capture_output=True, text=True)
    except OSError as error:
        sys.exit(f"cannot run {command[0]}: {error.strerror}")
    if done.returncode != 0:
        output = (done.stdout + done.stderr)[-3000:]
        sys.exit(f"{output}\n{' '.join(map(str, command))}: status {done.returncode}")
    return done.stdout.strip()


if __name__ == "__main__":
    main()
