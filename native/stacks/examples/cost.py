"""Prints the nanoseconds that taking a stack costs. Argument: a release build of probe.rs."""

import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

PROGRAMS = Path(__file__).resolve().parent.parent / "tests/programs"
CALLS = 20_000


def at_depth(frames: int, measure: Callable[[], float]) -> float:
    """Calls `measure` so that its own frame is the last of `frames`."""
    frame, depth = sys._getframe(), 1
    while frame:
        frame, depth = frame.f_back, depth + 1
    return at_depth(frames, measure) if depth < frames else measure()


def main() -> None:
    os.environ["PROBE"] = os.path.abspath(sys.argv[1])
    sys.path.insert(0, str(PROGRAMS))
    from probe import Engine, released
    from torch.autograd.graph import _engine_run_backward

    with tempfile.TemporaryDirectory() as folder:
        library = f"{folder}/libengine.so"
        flags = ["-O2", "-fno-optimize-sibling-calls", "-shared", "-fPIC", "-D_GNU_SOURCE"]
        subprocess.run(["cc", *flags, "-o", library, PROGRAMS / "engine.c"], check=True)
        autograd, other = Engine(library, b"pt_autograd_0"), Engine(library, b"other")
    timer = released.probe_nanoseconds

    def repeated() -> float:
        return timer(CALLS)

    def changing() -> float:
        # Single calls from two lines, so this includes reading the clock.
        times = []
        for _ in range(1000):
            times.append(timer(1))
            times.append(timer(1))
        return statistics.median(times)

    def borrowed() -> float:
        return _engine_run_backward(autograd.run, timer, CALLS, 0)

    def first_borrowed() -> float:
        timer(1)
        return _engine_run_backward(autograd.run, timer, 1, 0)

    rows = [
        ("Python, 5 frames", 5, repeated),
        ("Python, 40 frames", 40, repeated),
        ("Python, 40 frames, innermost changed", 40, changing),
        ("borrowed, 40 frames", 39, borrowed),
        ("borrowed, 40 frames, first call of a pass", 39, first_borrowed),
        # The thread has four frames besides those asked for.
        ("native, 10 frames", 0, lambda: other.run(timer, CALLS, 6)),
        ("native, 40 frames", 0, lambda: other.run(timer, CALLS, 36)),
    ]
    for name, frames, measure in rows:
        times = []
        for _ in range(15):
            times.append(at_depth(frames, measure))
        print(f"{name:45}{statistics.median(times):8.0f}")


main()
