"""The rows that need a GPU."""

import json
import os
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial

from .processes import Command, at_once, run
from .replays import plain_seconds, prepare, seconds_for_guarded_launches, trace_of
from .setting import BENCH, Row, Setting
from .tables import Table, Variants, sample

SANITIZER = ["compute-sanitizer", "--tool", "memcheck"]
# The shorter must outlast the search for nondeterminism that runs beside a replay's start, or steps
# would seem cheaper.
REPLAYED_STEPS = (200, 400)
GUARDED_STEPS = REPLAYED_STEPS[0]
# Each takes half a second or more, and the first is not counted.
SANITIZED_STEPS = 3
PROFILED_STEPS = 10
PROFILED_OPERATIONS = 2000
# tiny_launches.py has five rounds of these.
TINY_OPERATIONS = (10_000, 70_000)
UPLOADED_GIGABYTES = 10


def turns(program: str, *arguments: object) -> Command:
    return [sys.executable, BENCH / "turns.py", BENCH / f"{program}.py", *map(str, arguments)]


def profiled(program: str, *arguments: object) -> Command:
    return turns("profiled", BENCH / f"{program}.py", *arguments)


def recording(setting: Setting) -> Iterator[Table]:
    """a training step and a tiny operation: recorded, timed, and under torch.profiler"""

    def variants_of(program: str, *profiled_arguments: object) -> Variants:
        return setting.standing_by(
            {
                "plain": turns(program),
                "record": setting.recorded(program, turns(program)),
                "record --timing": setting.recorded(f"{program}-timed", turns(program), "--timing"),
                "torch.profiler": profiled(program, *profiled_arguments),
            }
        )

    # The profiler takes seconds to stop after a whole run.
    training = variants_of("training_steps", PROFILED_STEPS)
    paused = setting.recorded("paused", turns("training_steps"), "--start-paused")
    training = {**training, **setting.standing_by({"record --start-paused": paused})}
    tiny = variants_of("tiny_launches", PROFILED_OPERATIONS)
    at_once([*training.values(), *tiny.values()])
    for title, variants in {"training step, ms": training, "tiny operation, us": tiny}.items():
        table = sample(title, variants, setting.rounds)
        if variants is training:
            for name, most in {"record": 3, "record --start-paused": 1}.items():
                table.aim(f"{name}, %", 100 * table.extra(name) / table.median("plain"), most=most)
        else:
            table.aim("recording", table.extra("record"), most=1)
        table.aim("timing", table.extra("record --timing"), most=table.extra("torch.profiler") / 2)
        yield table


def replay(setting: Setting) -> Iterator[Table]:
    """plain replay of both programs, beside the programs"""
    programs = setting.standing_by({it: turns(it) for it in ("training_steps", "tiny_launches")})
    prepare(setting, programs, training_steps=REPLAYED_STEPS, tiny_launches=TINY_OPERATIONS)

    def step() -> float:
        return 1e3 * plain_seconds(setting, "training_steps", REPLAYED_STEPS)

    def launch() -> float:
        return 1e6 / 5 * plain_seconds(setting, "tiny_launches", TINY_OPERATIONS)

    variants = {"the program": programs["training_steps"], "replay": step}
    table = sample("training step, ms", variants, setting.rounds)
    table.aim("replay", table.median("replay"), most=table.median("the program"))
    yield table
    variants = {"the program": programs["tiny_launches"], "replay": launch}
    table = sample("tiny operation, us", variants, setting.rounds)
    table.aim("replay", table.median("replay"), most=min(4.5, table.median("the program")))
    yield table


def guard(setting: Setting) -> Iterator[Table]:
    """a guarded replay of the training step, beside compute-sanitizer"""
    sanitized = [*SANITIZER, *turns("training_steps", SANITIZED_STEPS)]
    on, off = "compute-sanitizer", "compute-sanitizer, allocator off"
    peers = setting.standing_by(
        {"the program": turns("training_steps"), on: sanitized, off: sanitized},
        {off: {"PYTORCH_NO_CUDA_MEMORY_CACHING": "1"}},
    )
    prepare(setting, peers, training_steps=[GUARDED_STEPS])

    def step(*flags: str) -> float:
        trace = trace_of(setting, "training_steps", GUARDED_STEPS)
        return 1e3 * seconds_for_guarded_launches(setting, trace, flags) / GUARDED_STEPS

    guards = {"both ends": step, "--guard-side after": partial(step, "--guard-side", "after")}
    table = sample("training step, ms", {**peers, **guards}, setting.rounds)
    for name, factor in zip(guards, (8, 12), strict=True):
        table.aim(f"{name}, times faster", table.median(on) / table.median(name), least=factor)
    yield table


def growth(setting: Setting) -> Iterator[Table]:
    """a trace's bytes for each launch of steady training, beside Kineto's JSON"""
    kineto = setting.folder / "kineto.json"
    profile = [BENCH / "profiled.py", "--export", kineto, BENCH / "training_steps.py"]
    export = partial(run, [sys.executable, *profile, str(PROFILED_STEPS)])
    prepare(setting, {"export": export}, training_steps=REPLAYED_STEPS)

    def totals(steps: int) -> tuple[int, int]:
        trace = trace_of(setting, "training_steps", steps)
        processes = json.loads(run([setting.gtrace, "info", trace, "--json"]))["processes"]
        size = sum(path.stat().st_size for path in trace.rglob("events*"))
        return size, sum(process["counts"]["launches"] for process in processes)

    (short, few), (long, many) = map(totals, REPLAYED_STEPS)
    events = json.loads(kineto.read_text())["traceEvents"]
    kernels = sum(event.get("cat") == "kernel" for event in events)
    sizes = {"gtrace": (long - short) / (many - few), "Kineto": kineto.stat().st_size / kernels}
    table = Table("bytes a launch", {name: [size] for name, size in sizes.items()})
    table.aim("gtrace", sizes["gtrace"], most=48)
    yield table


def uploads(setting: Setting) -> Iterator[Table]:
    """recording 10 GB of incompressible uploads, beside plain uploads and plain writes"""
    program = turns("uploads", UPLOADED_GIGABYTES)
    plain = setting.standing_by({"plain": program})
    prepare(setting, plain)

    def recorded() -> float:
        with ExitStack() as stack:
            own = Setting(setting.gtrace, setting.folder, 1, stack)
            return own.standing_by({"record": own.recorded("uploads", program)})["record"]()

    def written() -> float:
        path, piece = setting.folder / "written", os.urandom(100_000_000)
        start = time.perf_counter()
        with path.open("wb") as file:
            file.writelines([piece] * 10 * UPLOADED_GIGABYTES)
        seconds = time.perf_counter() - start
        path.unlink()
        return UPLOADED_GIGABYTES / seconds

    table = sample("GB/s", {**plain, "record": recorded, "plain writes": written}, setting.rounds)
    table.aim("recording", table.median("record"), least=min(2, table.median("plain writes")))
    yield table


def collectives(setting: Setting) -> Iterator[Table]:
    """recording a data-parallel step of two NCCL ranks"""
    program = [sys.executable, BENCH / "two_ranks_steps.py"]
    variants = setting.standing_by({"plain": program, "record": setting.recorded("ranks", program)})
    prepare(setting, variants)
    yield sample("step of two ranks, ms", variants, setting.rounds)


GPU_ROWS = [
    Row(recording, 5),
    Row(replay, 2),
    Row(guard, 2),
    Row(growth, 1),
    Row(uploads, 2),
    Row(collectives, 5),
]
