"""The row for wrong numbers. It times whole commands, beside a plain replay of the same trace."""

import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from .gpu_rows import TRAINING
from .processes import Command, run, seconds_of
from .replays import prepare, trace_of
from .setting import BENCH, Row, Setting
from .tables import Table, sample

STEPS = 50
PROGRAMS = (TRAINING, "ruined_steps", "equal_steps")
# In plain replays.
AIMS = {"--nan": 2, "diff": 3}


def numbers(setting: Setting) -> Iterator[Table]:
    """`--nan`, `--poison` and `diff` on training that varies, that ends in NaN, and that repeats"""

    def seconds(words: Command, status: int) -> float:
        return seconds_of([setting.gtrace, *words], status)

    def compare(title: str, trace: Path, commands: dict[str, tuple[Command, int]]) -> Table:
        commands = {"replay": (["replay", trace], 0), **commands}
        variants = {name: partial(seconds, *it) for name, it in commands.items()}
        table = sample(f"{STEPS} steps {title}, s", variants, setting.rounds)
        for name in sorted(AIMS.keys() & commands.keys()):
            ratio = table.figure(name) / table.figure("replay")
            table.aim(f"{name}, in plain replays", ratio, most=AIMS[name])
        return table

    again = setting.recorded("again", [sys.executable, BENCH / f"{PROGRAMS[-1]}.py", str(STEPS)])
    prepare(setting, [partial(run, again)])
    varying, ruined, equal = (trace_of(setting, program, STEPS) for program in PROGRAMS)
    commands = {
        "--nan": (["replay", varying, "--nan"], 0),
        "--poison": (["replay", varying, "--poison"], 0),
        "diff": (["diff", varying, ruined], 1),
    }
    yield compare("that vary", varying, commands)
    yield compare("that repeat", equal, {"diff": (["diff", equal, setting.folder / "again"], 0)})
    yield compare("that end in NaN", ruined, {"--nan": (["replay", ruined, "--nan"], 1)})


NUMBER_ROWS = [Row(numbers, 2, {(program, STEPS) for program in PROGRAMS})]
