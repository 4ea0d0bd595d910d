#!/usr/bin/env python3
"""Replays real programs from windows and from the flight recorder, on a real GPU."""

import argparse
import json
import re
import shlex
import shutil
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from story import Failure, Shell, demand, passes, printed

HERE = Path(__file__).resolve().parent
LATE_BUG = HERE / "bugs/late_in_training.py"
LONG_JOB = HERE / "context/late_in_long_training.py"
CHECKS = ["--guard-blocks", "--regions-strict", "--races"]
# Deterministic programs, each with another kind of state to carry into a window.
CUT_ANYWHERE = {
    "expandable_segments": ("mlp", "PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True"),
    "stream_ordered_pool": ("mlp", "PYTORCH_CUDA_ALLOC_CONF=backend:cudaMallocAsync"),
    "jax": ("jax_training", "XLA_PYTHON_CLIENT_PREALLOCATE=false"),
    "cupy": ("cupy_libraries",),
    "eight_streams": ("eight_streams",),
    "pointer_tables": ("pointer_tables",),
    "module_variables": ("spectrograms",),
    "captured_graphs": ("graphed_training",),
}


def record(shell: Shell, trace: str, flags: list, program: list, status: int = 0) -> str:
    return shell.run([*map(str, ["gtrace", "record", "-o", trace, *flags, "--", *program])], status)


def record_end(shell: Shell, program: Path, first_launch: Callable[[int], int]) -> str:
    """A first run, in which no window opens, counts the launches."""
    flags, total = ["--start-paused"], 0
    # A compiler's cache makes the second run shorter than the first.
    for _ in range(3):
        shutil.rmtree(shell.folder / "trace", ignore_errors=True)
        said = record(shell, "trace", flags, [sys.executable, program])
        if found := re.search(r"in a run of ([\d,]+) launches", said):
            total = int(found[1].replace(",", ""))
            flags = ["--start-at-launch", first_launch(total)]
        elif total:
            return f"from launch {first_launch(total):,} of {total:,}"
    raise Failure(f"no window opened:\n{said}")


def replays_clean(shell: Shell, is_deterministic: bool = True) -> str:
    shell.report(["gtrace", "replay", "trace"])
    report = shell.report(["gtrace", "replay", "trace", *CHECKS])
    launches, readbacks = report["launches"], report["readbacks"]
    demand(launches["guarded"] >= 0.95 * launches["total"] > 0, f"launches: {launches}")
    if is_deterministic:
        demand(readbacks["equal"] > 0 == readbacks["nondeterministic"], f"readbacks: {readbacks}")
    return (
        f"{launches['guarded']} of {launches['total']} launches guarded, readbacks "
        f"{readbacks['equal']} equal and {readbacks['nondeterministic']} nondeterministic"
    )


def training_steps(shell: Shell) -> str:
    where = record_end(shell, HERE / "../../bench/training_steps.py", lambda all: all * 9 // 10)
    return f"{where}: {replays_clean(shell, is_deterministic=False)}"


def generate(shell: Shell) -> str:
    where = record_end(shell, HERE / "clean/generate.py", lambda all: all * 3 // 4)
    return f"{where}: {replays_clean(shell)}"


def compiled(shell: Shell) -> str:
    where = record_end(shell, HERE / "clean/compiled.py", lambda all: all - 25)
    lines = shell.run(["gtrace", "events", "trace", "--json"]).splitlines()
    operations = [json.loads(line)["op"] for line in lines]
    inside = operations[operations.index("openWindow") :]
    demand("graphNode" not in inside, "a graph was built inside the window")
    demand("launchGraph" in inside, "no graph ran inside the window")
    return f"{where}, {inside.count('launchGraph')} graph runs: {replays_clean(shell)}"


def cut_anywhere(name: str, settings: list[str], shell: Shell) -> str:
    flags = [word for launch in (3, 20, 60, 200) for word in ("--start-at-launch", launch)]
    record(shell, "trace", flags, ["env", *settings, sys.executable, HERE / f"clean/{name}.py"])
    return replays_clean(shell)


def extracts_the_bug(shell: Shell, replay: list[str], program: Path) -> str:
    shell.reproduce(replay, program)
    command = printed("extract", shell.run(replay, 1))
    seconds = shell.reproduce(printed("repeat", shell.run(command)), program)
    return f"its extract has {shell.small_size(command[-1]):,} bytes, and takes {seconds:.2f} s"


def last_twenty_steps(shell: Shell) -> str:
    where = record_end(shell, LATE_BUG, lambda all: all * 30 // 50)
    replay = ["gtrace", "replay", "trace", "--guard-blocks"]
    return f"{where}: {extracts_the_bug(shell, replay, LATE_BUG)}"


def killed_job(seconds: float, shell: Shell) -> str:
    said = record(shell, "trace", ["--keep-last", 1], [sys.executable, LONG_JOB, seconds], 137)
    found = re.search(r"(recorded .*)\n.*run-up:\n.*(gtrace replay .*)", said)
    if not found:
        raise Failure(f"no command for the run-up in:\n{said}")
    return f"{found[1]}; {extracts_the_bug(shell, shlex.split(found[2]), LONG_JOB)}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("gtrace", type=Path)
    parser.add_argument("names", nargs="*", help="the checks to run (default: all)")
    parser.add_argument("--seconds", type=float, default=60, help="how long the killed job runs")
    parser.add_argument("--jobs", type=int, default=8)
    options = parser.parse_intermixed_args()
    checks = {
        "killed_job": partial(killed_job, options.seconds),
        **{it.__name__: it for it in (compiled, training_steps, generate, last_twenty_steps)},
        **{name: partial(cut_anywhere, it[0], it[1:]) for name, it in CUT_ANYWHERE.items()},
    }
    if unknown := set(options.names) - set(checks):
        parser.error(f"no such check: {', '.join(unknown)}")
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(options.jobs) as pool:

        def attempt(name: str) -> bool:
            shell = Shell(options.gtrace.resolve(), Path(folder, name))
            return passes(partial(checks[name], shell), name)

        results = list(pool.map(attempt, options.names or checks))
    print(f"{sum(results)} passed, {results.count(False)} failed")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
