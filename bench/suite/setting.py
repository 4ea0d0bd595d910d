"""What a row is given to work with."""

import shutil
from collections.abc import Callable, Iterator, Mapping, Set
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from .processes import Command, Standby
from .tables import Table

BENCH = Path(__file__).resolve().parents[1]
GUARDS = ["--guard-blocks", "--regions-strict"]

# A program of bench/, and its argument.
Recording = tuple[str, int]


@dataclass
class Setting:
    gtrace: Path
    folder: Path
    rounds: int
    # Closed at the row's end.
    stack: ExitStack
    # What all the chosen rows replay.
    traces: Set[Recording] = frozenset()

    def recorded(self, name: str, command: Command, *flags: str) -> Command:
        """The command under `gtrace record`, with a trace that goes at the row's end."""
        self.stack.callback(shutil.rmtree, self.folder / name, ignore_errors=True)
        return [self.gtrace, "record", *flags, "-o", self.folder / name, "--", *command]

    def standing_by(self, command: Command, env: Mapping[str, str] | None = None) -> Standby:
        return self.stack.enter_context(Standby(command, env))


@dataclass
class Row:
    """`measure` yields tables. Its name is the row's, and its docstring the line in the help."""

    measure: Callable[[Setting], Iterator[Table]]
    rounds: int
    traces: Set[Recording] = frozenset()
