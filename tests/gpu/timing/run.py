#!/usr/bin/env python3
"""Checks `record --timing` and `replay --timing` on a real GPU, with CUPTI and with event pairs.

`accuracy` compares lengths, so it needs the GPU to itself.
"""

import argparse
import re
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from timelines import CLEAN, METHODS, Command, Recorder, Timeline

HERE = Path(__file__).resolve().parent
CHECKOUT = HERE.parents[2]
sys.path.append(str(HERE.parent))
from runner.programs import INCLUDES, driver_link_flags  # noqa: E402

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


def accuracy(recorder: Recorder, program: str, is_warm: bool) -> str:
    if not is_warm and program == "compiled":
        recorder.run(*python(program))
    in_turn = [sys.executable, HERE / "in_turn.py", recorder.folder / f"{program}.lock"]
    source, export = CLEAN / f"{program}.py", recorder.folder / f"{program}-profiler.json"

    def timed(method: str) -> Timeline:
        name = f"{program}{METHODS[method]}"
        recorder.record(name, [*in_turn, source], METHODS[method], "--no-data")
        return recorder.timeline(name, method)

    with ThreadPoolExecutor() as pool:
        timelines = pool.map(timed, METHODS)
        recorder.run(*in_turn, CHECKOUT / "bench/profiled.py", "--export", export, source)
    profiler, (cupti, events) = Timeline(export), timelines
    counts = [len(it.kernels) for it in (profiler, cupti, events)]
    total = profiler.kernel_microseconds
    error, extra = cupti.kernel_microseconds / total - 1, events.kernel_microseconds - total
    facts = (
        f"kernels {counts} (torch.profiler, CUPTI, event pairs); torch.profiler {total:.0f} us, "
        f"CUPTI {error:+.2%}, event pairs {extra / total:+.0%}"
    )
    assert len(set(counts)) == 1 and abs(error) <= 0.03, facts
    return f"{facts}; an event pair adds a median of {median_excess(events, cupti):.1f} us"


def median_excess(timeline: Timeline, reference: Timeline) -> float:
    def lengths(it: Timeline) -> list[float]:
        return [length for _, length in sorted((k["name"], k["dur"]) for k in it.kernels)]

    excess = sorted(a - b for a, b in zip(lengths(timeline), lengths(reference), strict=True))
    return excess[len(excess) // 2]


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
        found = len(timeline.kernels), timeline.kernel_microseconds / 1000
        assert found[0] == count and found[1] >= 0.99 * milliseconds, f"{name}: {found}"

    with ThreadPoolExecutor(len(METHODS)) as pool:
        runs = [pool.submit(check, it, "windows", 2, 2, "--profiler-api") for it in METHODS]
        for scenario, wanted in SCENARIOS.items():
            runs += [pool.submit(check, method, scenario, *wanted) for method in METHODS]
    failures = [str(run.exception()) for run in runs if run.exception()]
    assert not failures, "\n".join(failures)
    return f"{len(runs)} recordings"


def checks(recorder: Recorder, is_warm: bool) -> dict[str, Callable[[], str]]:
    return {
        "accuracy compiled": partial(accuracy, recorder, "compiled", is_warm),
        "accuracy transformer": partial(accuracy, recorder, "transformer", is_warm),
        "known_lengths": partial(known_lengths, recorder),
        "replayed": partial(replayed, recorder),
        "own_profiler": partial(own_profiler, recorder),
        **{f"eight_streams {it}": partial(eight_streams, recorder, it) for it in METHODS},
    }


def passes(name: str, check: Callable[[], str]) -> bool:
    try:
        print(f"ok    {name}: {check()}", flush=True)
        return True
    except (AssertionError, subprocess.TimeoutExpired) as failure:
        print(f"FAIL  {name}: {failure}", flush=True)
        return False


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", metavar="CHECK", help="only the checks whose names start so")
    add("--gtrace", type=Path, default=CHECKOUT / "dist/gtrace")
    add("--keep", type=Path, metavar="FOLDER", help="leave the traces and timelines in it")
    add("--warm", action="store_true", help="clean/compiled.py has filled Inductor's cache")
    add("--timeout", type=float, default=120, help="seconds for each command")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(tempfile.mkdtemp(dir=options.keep) if options.keep else temporary)
        known = checks(Recorder(options.gtrace.resolve(), folder, options.timeout), options.warm)
        chosen = [name for name in known if name.startswith(tuple(options.names) or "")]
        if not chosen:
            parser.error(f"the checks are: {', '.join(known)}")
        results = []
        for wants_quiet in (True, False):
            names = [name for name in chosen if name.startswith("accuracy") == wants_quiet]
            with ThreadPoolExecutor() as pool:
                results += pool.map(passes, names, [known[name] for name in names])
    print(f"{sum(results)} passed, {len(results) - sum(results)} failed")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
