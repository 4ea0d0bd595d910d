"""Runs commands as a user would, for the checks that are more than a recording and a replay."""

import json
import os
import re
import shlex
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

MAX_EXTRACT_BYTES = 2_000_000


class Failure(Exception):
    pass


def demand(condition: object, message: str) -> None:
    if not condition:
        raise Failure(message)


def printed(label: str, output: str) -> list[str]:
    found = re.search(rf"^  {label} +(.*)$", output, re.MULTILINE)
    if not found:
        raise Failure(f"no `{label}` command in:\n{output}")
    return shlex.split(found[1])


def passes(step: Callable[[], str], name: str = "") -> bool:
    name = name or step.__name__
    try:
        print(f"ok    {name}: {step()}", flush=True)
    except (Failure, OSError, LookupError, ValueError, subprocess.TimeoutExpired) as error:
        print(f"FAIL  {name}: {error}", flush=True)
        return False
    return True


class Shell:
    """A folder to work in, with `gtrace` on the path."""

    def __init__(self, gtrace: Path, folder: Path) -> None:
        self.folder = folder
        (folder / "bin").mkdir(parents=True)
        (folder / "bin" / "gtrace").symlink_to(gtrace)
        self.path = os.pathsep.join([str(folder / "bin"), os.environ["PATH"]])

    def run(self, command: list[str], status: int | None = 0) -> str:
        done = subprocess.run(
            command,
            cwd=self.folder,
            env={**os.environ, "PATH": self.path},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            timeout=150,
        )
        demand(
            status in (None, done.returncode),
            f"{shlex.join(command)} exited with {done.returncode}:\n{done.stdout[-2000:]}",
        )
        return done.stdout

    def report(self, command: list[str], status: int = 0) -> dict:
        self.run([*command, "--report", "report.json"], status)
        return json.loads((self.folder / "report.json").read_text())

    def reproduce(self, command: list[str], program: Path) -> float:
        """Returns the seconds that it takes to find the bug of late_in_training.py."""
        start = time.monotonic()
        report = self.report(command, 1)
        seconds = time.monotonic() - start
        found = [(it["kind"], it["kernel"], it["block"]["bytes"]) for it in report["findings"]]
        demand(found == [("out-of-bounds", "scatter", 5120)], f"it found {found}")
        files = [frame["file"] for frame in report["findings"][0]["launched_at"]]
        demand(any(file.endswith(program.name) for file in files), f"its stack is {files}")
        demand(report["readbacks"]["diverged"] == 0, "a readback diverged")
        return seconds

    def small_size(self, extract: str) -> int:
        files = [path for path in (self.folder / extract).rglob("*") if path.is_file()]
        size = sum(path.stat().st_size for path in files)
        demand(size < MAX_EXTRACT_BYTES, f"it has {size:,} bytes")
        return size
