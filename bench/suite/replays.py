"""Records the programs, and tells a replay's steady cost from what it spends once."""

import json
import re
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from .processes import Failure, at_once, run, timed_lines
from .setting import BENCH, GUARDS, Setting

PROGRESS = re.compile(r"event \d+ of \d+, ([\d,]+) launch")


def trace_of(setting: Setting, program: str, length: int) -> Path:
    """Recorded once, and shared by the rows."""
    trace = setting.folder / f"{program}-{length}"
    if not trace.exists():
        command = [sys.executable, BENCH / f"{program}.py", str(length)]
        run([setting.gtrace, "record", "-o", trace, "--", *command])
    return trace


def prepare(setting: Setting, warm_ups: Iterable[Callable[[], object]]) -> None:
    """Makes the recordings for all the chosen rows, while this one's programs start."""
    at_once([*warm_ups, *(partial(trace_of, setting, *it) for it in setting.traces)])


@dataclass
class Replay:
    report: dict
    # Times, and the launches that had been made by then.
    progress: list[tuple[float, int]]
    end: float

    def after(self, share: float) -> list[tuple[float, int]]:
        return [it for it in self.progress if it[1] >= share * self.report["launches"]["total"]]


def replay_of(setting: Setting, trace: Path, flags: Sequence[str] = ()) -> Replay:
    path = setting.folder / "report.json"
    options = [*flags, "--progress-seconds", "0.05", "--report", path]
    lines, end = timed_lines([setting.gtrace, "replay", trace, *options])
    found = ((at, PROGRESS.search(line)) for at, line in lines)
    progress = [(at, int(it[1].replace(",", ""))) for at, it in found if it]
    return Replay(json.loads(path.read_text()), progress, end)


def plain_seconds(setting: Setting, program: str, lengths: tuple[int, int]) -> float:
    """For each unit of the program's length: the difference between two whole replays.

    The search for nondeterminism runs beside a replay, and one that outlasts both hides their pace.
    So the result is no less than the pace of the longer one's last third.
    """
    short, long = (replay_of(setting, trace_of(setting, program, it)) for it in lengths)

    def added(read: Callable[[dict], float]) -> float:
        return (read(long.report) - read(short.report)) / (lengths[1] - lengths[0])

    difference = added(lambda it: it["seconds"]["total"] - it["seconds"]["startup"])
    last = long.after(2 / 3)
    if not last or last[0][1] == last[-1][1]:
        return difference
    pace = (last[-1][0] - last[0][0]) / (last[-1][1] - last[0][1])
    return max(difference, pace * added(lambda it: it["launches"]["total"]))


def guarded_seconds(setting: Setting, program: str, length: int, flags: Sequence[str]) -> float:
    """For each unit of the program's length, from a third of the way to the command's end.

    That leaves out the first launch of each kernel, for which the guard waits and may start over.
    """
    trace = trace_of(setting, program, length)
    replay = replay_of(setting, trace, [*GUARDS, *flags])
    launches = replay.report["launches"]
    if launches["guarded"] < launches["total"]:
        raise Failure([trace, *flags], f"some launches were not guarded: {launches}")
    start, done = replay.after(1 / 3)[0]
    return (replay.end - start) / (1 - done / launches["total"]) / length
