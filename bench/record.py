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
from dataclasses import dataclass
from functools import partial
from pathlib import Path

BENCH = Path(__file__).resolve().parent
TRAINING = [sys.executable, BENCH / "training_steps.py"]
TINY_LAUNCHES = [sys.executable, BENCH / "tiny_launches.py"]
# Replaying both and subtracting cancels all that happens once, such as uploading the weights.
FEW_STEPS, MANY_STEPS = 5, 25


@dataclass
class Benchmark:
    title: str
    # Each takes one sample. The first is the baseline.
    variants: dict[str, Callable[[], float]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gtrace", type=Path, default=BENCH.parent / "dist/gtrace")
    parser.add_argument("--rounds", type=int, default=5, help="samples of each (default: 5)")
    parser.add_argument("--replay", action="store_true", help="also time replays")
    options = parser.parse_args()
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    gtrace = options.gtrace.resolve()

    print(run(["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"]))
    print(run([gtrace, "--version"]))
    training = recording_benchmark("training step, ms", gtrace, TRAINING)
    tiny = recording_benchmark("tiny operation, us", gtrace, TINY_LAUNCHES)
    with tempfile.TemporaryDirectory(prefix="gtrace-bench-") as folder:
        if options.replay:
            training.variants |= replay_variants(gtrace, Path(folder))
        for benchmark in (training, tiny):
            print_table(benchmark.title, take_samples(benchmark, options.rounds))


def recording_benchmark(title: str, gtrace: Path, program: list[str | Path]) -> Benchmark:
    def recorded() -> float:
        with tempfile.TemporaryDirectory(prefix="gtrace-bench-") as folder:
            return float(record(gtrace, Path(folder, "trace"), program))

    return Benchmark(title, {"plain": lambda: float(run(program)), "record": recorded})


def replay_variants(gtrace: Path, folder: Path) -> dict[str, Callable[[], float]]:
    for steps in (FEW_STEPS, MANY_STEPS):
        record(gtrace, folder / str(steps), [*TRAINING, str(steps)])

    def seconds(steps: int, flags: list[str]) -> float:
        report = folder / "report.json"
        run([gtrace, "replay", folder / str(steps), *flags, "--report", report])
        times = json.loads(report.read_text())["seconds"]
        return times["total"] - times["startup"]

    def milliseconds_per_step(flags: list[str]) -> float:
        extra = seconds(MANY_STEPS, flags) - seconds(FEW_STEPS, flags)
        return extra / (MANY_STEPS - FEW_STEPS) * 1e3

    return {
        "replay": partial(milliseconds_per_step, []),
        "replay, guarded": partial(milliseconds_per_step, ["--guard-blocks", "--regions-strict"]),
    }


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
    print(f"\n{title:<20}{'median':>10}{'min':>10}{'max':>10}{'extra':>10}{'ratio':>8}")
    for name, values in samples.items():
        median = statistics.median(values)
        spread = f"{median:10.2f}{min(values):10.2f}{max(values):10.2f}"
        print(f"{name:<20}{spread}{median - baseline:+10.2f}{median / baseline:8.3f}", flush=True)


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
