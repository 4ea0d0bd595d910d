"""Records the programs, and tells a replay's steady cost from what it spends once."""

import json
import re
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from .processes import Failure, at_once, run, timed_lines
from .setting import BENCH, GUARDS, Setting
from .tables import Variants

PROGRESS = re.compile(r"event \d+ of \d+, ([\d,]+) launch")


def trace_of(setting: Setting, program: str, length: int) -> Path:
    """Recorded once, and shared by the rows."""
    trace = setting.folder / f"{program}-{length}"
    if not trace.exists():
        command = [sys.executable, BENCH / f"{program}.py", str(length)]
        run([setting.gtrace, "record", "-o", trace, "--", *command])
    return trace


def prepare(setting: Setting, variants: Variants, **lengths: Sequence[int]) -> None:
    """Warms the variants up, and records each program at its lengths."""
    traces = [partial(trace_of, setting, it, length) for it in lengths for length in lengths[it]]
    at_once([*variants.values(), *traces])


def plain_seconds(setting: Setting, program: str, lengths: tuple[int, int]) -> float:
    """For each unit of the program's length: the difference between two whole replays."""
    path = setting.folder / "report.json"

    def after_startup(length: int) -> float:
        run([setting.gtrace, "replay", trace_of(setting, program, length), "--report", path])
        seconds = json.loads(path.read_text())["seconds"]
        return seconds["total"] - seconds["startup"]

    short, long = map(after_startup, lengths)
    return (long - short) / (lengths[1] - lengths[0])


def seconds_for_guarded_launches(setting: Setting, trace: Path, flags: Sequence[str]) -> float:
    """For all of them, at the rate from a third of the trace to the command's end.

    Two recordings differ in their stale pointers, and so in how often the guard starts over in the
    first steps. Their difference would show that more than anything else.
    """
    path = setting.folder / "report.json"
    options = [*GUARDS, *flags, "--progress-seconds", "0.05", "--report", path]
    command = [setting.gtrace, "replay", trace, *options]
    lines, end = timed_lines(command)
    launches = json.loads(path.read_text())["launches"]
    total = launches["total"]
    if launches["guarded"] < total:
        raise Failure(command, f"some launches were not guarded: {launches}")
    for at, line in lines:
        found = PROGRESS.search(line)
        if found and (done := int(found[1].replace(",", ""))) >= total / 3:
            return (end - at) * total / (total - done)
    raise Failure(command, "the replay was too short to time")
