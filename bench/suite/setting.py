"""What a row is given to work with."""

import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from .processes import Command, Standby
from .tables import Table, Variants

BENCH = Path(__file__).resolve().parents[1]
GUARDS = ["--guard-blocks", "--regions-strict"]


@dataclass
class Setting:
    gtrace: Path
    folder: Path
    rounds: int
    # Closed at the row's end.
    stack: ExitStack

    def recorded(self, name: str, command: Command, *flags: str) -> Command:
        """The command under `gtrace record`, with a trace that goes at the row's end."""
        self.stack.callback(shutil.rmtree, self.folder / name, ignore_errors=True)
        return [self.gtrace, "record", *flags, "-o", self.folder / name, "--", *command]

    def standing_by(
        self, commands: Mapping[str, Command], envs: Mapping[str, dict[str, str]] | None = None
    ) -> Variants:
        return {
            name: self.stack.enter_context(Standby(command, (envs or {}).get(name))).take_turn
            for name, command in commands.items()
        }


@dataclass
class Row:
    """`measure` yields tables. Its name is the row's, and its docstring the line in the help."""

    measure: Callable[[Setting], Iterator[Table]]
    rounds: int
