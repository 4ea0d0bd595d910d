#!/usr/bin/env python3
"""Checks `record --timing` and `replay --timing` on a real GPU, with CUPTI and with event pairs.

`accuracy` comes last. It needs the GPU to itself, and the cache that `warm_up` fills.
"""

import argparse
import re
import statistics
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from threading import Semaphore

from timelines import CLEAN, METHODS, Command, Recorder, Timeline, microseconds

HERE = Path(__file__).resolve().parent
CHECKOUT = HERE.parents[2]
sys.path.append(str(HERE.parent))
from runner.programs import INCLUDES, driver_link_flags  # noqa: E402

COMPARED = ("transformer", "compiled")
WORKERS = 8
# Microseconds. Times on different streams are read one by one.
SLACK = 3
# The kernels of each scenario of tests/programs/timing/timed.cpp, and their milliseconds in all.
SCENARIOS = {
    "streams": (4, 7),
    "graphs": (20, 36),
    "nested": (9, 13),
    "returns": (5, 26),
    "exits": (5, 26),
    "resets": (1, 5),
}


def python(program: str) -> Command:
    return [sys.executable, CLEAN / f"{program}.py"]


def warm_up(recorder: Recorder) -> str:
    recorder.run(*python("compiled"))
    return "Inductor's cache is warm"


def accuracy(recorder: Recorder) -> str:
    def in_turn(exports: Path | str) -> Command:
        programs = [CLEAN / f"{program}.py" for program in COMPARED]
        return [sys.executable, HERE / "in_turn.py", recorder.folder / "lock", exports, *programs]

    def timed(method: str) -> Timeline:
        name = f"accuracy{METHODS[method]}"
        recorder.record(name, in_turn("-"), METHODS[method], "--no-data")
        return recorder.timeline(name, method)

    with ThreadPoolExecutor() as pool:
        pending = pool.map(timed, METHODS)
        recorder.run(*in_turn(recorder.folder))
    timelines, lines, agrees = list(pending), [""], True
    for program in COMPARED:
        profiler = Timeline(recorder.folder / f"{program}.json").kernels
        cupti, events = (timeline.launched_in(program) for timeline in timelines)
        errors = [microseconds(it) / microseconds(profiler) - 1 for it in (cupti, events)]
        agrees &= len(profiler) == len(cupti) == len(events) and abs(errors[0]) <= 0.03
        lines.append(
            f"{program}: torch.profiler {len(profiler)} kernels, {microseconds(profiler):.0f} us; "
            f"CUPTI {len(cupti)}, {errors[0]:+.2%}; event pairs {len(events)}, {errors[1]:+.1%}, "
            f"a median of {median_excess(events, cupti):+.1f} us a kernel"
        )
    assert agrees, "\n        ".join(lines)
    return "\n        ".join(lines)


def median_excess(kernels: list[dict], reference: list[dict]) -> float:
    both = [sorted((it["name"], it["dur"]) for it in each) for each in (kernels, reference)]
    return statistics.median(a - b for (_, a), (_, b) in zip(*both, strict=False))


def eight_streams(recorder: Recorder, method: str) -> str:
    name = f"eight_streams{METHODS[method]}"
    recorder.record(name, python("eight_streams"), METHODS[method], "--no-data")
    timeline = recorder.timeline(name, method)
    main = timeline.kernels[0]["tid"]
    rounds = Counter(it["tid"] for it in timeline.kernels if "tanh" in it["name"])
    assert main not in rounds and sorted(rounds.values()) == [20] * (WORKERS - 1) + [40], rounds
    arrows = timeline.arrows()
    drawn = Counter((awaited["tid"], held["tid"]) for awaited, held in arrows)
    wanted = Counter({(main, lane): count // 20 for lane, count in rounds.items()})
    wanted.update((lane, main) for lane in rounds)
    assert drawn == wanted, drawn
    for awaited, held in arrows:
        assert awaited["ts"] + awaited["dur"] <= held["ts"] + SLACK, (awaited, held)
        assert awaited["tid"] == main or "tanh" in awaited["name"], awaited
    return f"{len(rounds)} worker lanes, {len(arrows)} arrows"


def own_profiler(recorder: Recorder) -> str:
    output = recorder.record("profiled", python("profiled"), "--timing", "--no-data")
    seen = [
        re.search(r"\d+ device events", it) for it in (output, recorder.run(*python("profiled")))
    ]
    assert seen[0] and seen[1] and seen[0][0] == seen[1][0], seen
    assert "another profiler uses CUPTI" in output, output
    timeline = recorder.timeline("profiled", "CUPTI", "event pairs")
    return f"it still sees {seen[0][0]}; gtrace timed {len(timeline.kernels)} kernels"


def replayed(recorder: Recorder) -> str:
    """Timing changes no result, and a replay times the same kernels that a recording does."""

    def kernels(method: str | None) -> Counter[str]:
        flags = [METHODS[method]] if method else []
        name = "".join(["graphed", *flags])
        recorder.record(name, python("graphed_training"), *flags)
        recorder.replay(name, "--require-deterministic" if method else "--timing")
        timeline = recorder.timeline(name, *filter(None, [method]))
        return Counter(kernel["name"] for kernel in timeline.kernels)

    with ThreadPoolExecutor() as pool:
        first, *others = pool.map(kernels, [None, *METHODS])
    assert all(it == first for it in others), [it.total() for it in (first, *others)]
    return f"{first.total()} kernels each time"


def known_lengths(recorder: Recorder) -> str:
    sources = CHECKOUT / "tests/programs/timing"
    program, kernels = recorder.folder / "timed", recorder.folder / "kernels.cubin"
    link = [*driver_link_flags(), "-ldl"]
    recorder.run("g++", "-std=c++17", *INCLUDES, sources / "timed.cpp", *link, "-o", program)
    recorder.run("nvcc", "-arch=native", "-cubin", *INCLUDES, sources / "kernels.cu", "-o", kernels)

    def check(method: str, scenario: str, count: int, milliseconds: int, *flags: str) -> None:
        name = f"{scenario}{METHODS[method]}"
        recorder.record(name, [program, kernels, scenario], METHODS[method], *flags)
        timeline = recorder.timeline(name, method)
        found = len(timeline.kernels), microseconds(timeline.kernels) / 1000
        assert found[0] == count and found[1] >= 0.99 * milliseconds, f"{name}: {found}"

    with ThreadPoolExecutor(len(METHODS)) as pool:
        runs = [pool.submit(check, it, "windows", 2, 2, "--profiler-api") for it in METHODS]
        for scenario, wanted in SCENARIOS.items():
            runs += [pool.submit(check, method, scenario, *wanted) for method in METHODS]
    failures = [str(run.exception()) for run in runs if run.exception()]
    assert not failures, "\n".join(failures)
    return f"{len(runs)} recordings"


CHECKS: dict[str, Callable[[Recorder], str]] = {
    "warm_up": warm_up,
    "own_profiler": own_profiler,
    "eight_streams": partial(eight_streams, method="CUPTI"),
    "eight_streams_events": partial(eight_streams, method="event pairs"),
    "replayed": replayed,
    "known_lengths": known_lengths,
    "accuracy": accuracy,
}


def passes(recorder: Recorder, name: str) -> bool:
    try:
        print(f"ok    {name}: {CHECKS[name](recorder)}", flush=True)
        return True
    except (AssertionError, subprocess.TimeoutExpired) as failure:
        print(f"FAIL  {name}: {failure}", flush=True)
        return False


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", metavar="CHECK", help=f"of {', '.join(CHECKS)} (default: all)")
    add("--gtrace", type=Path, default=CHECKOUT / "dist/gtrace")
    add("--keep", type=Path, metavar="FOLDER", help="leave the traces and timelines below it")
    add("--jobs", type=int, default=3, help="commands at once (default: 3)")
    add("--timeout", type=float, default=120, help="seconds for each command")
    options = parser.parse_args()
    names = options.names or list(CHECKS)
    if unknown := set(names) - set(CHECKS):
        parser.error(f"no such check: {', '.join(unknown)}")
    if options.keep:
        options.keep.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(tempfile.mkdtemp(dir=options.keep) if options.keep else temporary)
        slots = Semaphore(options.jobs)
        run = partial(passes, Recorder(options.gtrace.resolve(), folder, options.timeout, slots))
        with ThreadPoolExecutor() as pool:
            results = list(pool.map(run, [name for name in names if name != "accuracy"]))
        if "accuracy" in names:
            results.append(run("accuracy"))
    print(f"{sum(results)} passed, {len(results) - sum(results)} failed")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
