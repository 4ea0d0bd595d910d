"""Cuts a late bug down to a file that can be sent, on a real GPU: extract.py PATH_TO_GTRACE."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

PROGRAM = Path(__file__).resolve().parent / "bugs" / "late_in_training.py"
MAX_EXTRACT_BYTES = 2_000_000
LOAD_ARRAYS = """
import numpy
table, index = (numpy.load(f"arrays/arg{i}.npy") for i in (0, 1))
print(table.view("float32").shape[0], index.view("int64")[7])
"""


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


class Story:
    """Each step uses what the one before printed, as a user would."""

    def __init__(self, gtrace: Path, folder: Path) -> None:
        self.folder = folder
        (folder / "bin").mkdir()
        (folder / "bin" / "gtrace").symlink_to(gtrace)
        self.path = os.pathsep.join([str(folder / "bin"), os.environ["PATH"]])
        self.report = self.extracted = self.extract = ""

    def run(self, command: list[str], status: int | None = 0) -> str:
        done = subprocess.run(
            command,
            cwd=self.folder,
            env={**os.environ, "PATH": self.path},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            timeout=90,
        )
        demand(
            status in (None, done.returncode),
            f"{shlex.join(command)} exited with {done.returncode}:\n{done.stdout[-2000:]}",
        )
        return done.stdout

    def reproduce(self, command: list[str]) -> str:
        start = time.monotonic()
        self.run([*command, "--report", "report.json"], 1)
        seconds = time.monotonic() - start
        report = json.loads((self.folder / "report.json").read_text())
        found = [(it["kind"], it["kernel"], it["block"]["bytes"]) for it in report["findings"]]
        demand(found == [("out-of-bounds", "scatter", 5120)], f"it found {found}")
        files = [frame["file"] for frame in report["findings"][0]["launched_at"]]
        demand(any(file.endswith(PROGRAM.name) for file in files), f"its stack is {files}")
        demand(report["readbacks"]["diverged"] == 0, "a readback diverged")
        return f"{seconds:.2f} s"

    def finds_the_bug(self) -> str:
        self.run(["gtrace", "record", "-o", "trace", "--", sys.executable, str(PROGRAM)])
        self.report = self.run(["gtrace", "replay", "trace", "--guard-blocks"], 1)
        return shlex.join(printed("extract", self.report))

    def extract_is_small(self) -> str:
        command = printed("extract", self.report)
        self.extracted, self.extract = self.run(command), command[-1]
        files = [path for path in (self.folder / self.extract).rglob("*") if path.is_file()]
        size = sum(path.stat().st_size for path in files)
        demand(size < MAX_EXTRACT_BYTES, f"it has {size:,} bytes")
        return f"{size:,} bytes"

    def extract_reproduces(self) -> str:
        return self.reproduce(printed("repeat", self.extracted))

    def pack_reproduces(self) -> str:
        self.run(["gtrace", "pack", self.extract, "-o", "bug.tar"])
        return self.reproduce(["gtrace", "replay", "bug.tar", "--guard-blocks"])

    def dump_loads(self) -> str:
        self.run(["gtrace", "dump", "bug.tar", "--kernel", "scatter", "-o", "arrays"])
        values = self.run([sys.executable, "-c", LOAD_ARRAYS]).split()[-2:]
        demand(values == ["1280", "1300"], f"the table's length and the bad index are {values}")
        return "index 1300 into 1280 values"

    def sanitizer_names_the_access(self) -> str:
        demand(shutil.which("compute-sanitizer"), "compute-sanitizer is not on PATH")
        output = self.run(printed("sanitize", self.extracted), None)
        found = re.search(r"^=+ (Invalid \S+ write.*)\n=+ +(at .*scatter.*)$", output, re.MULTILINE)
        if not found:
            raise Failure(f"it reported no invalid access in the kernel:\n{output[-3000:]}")
        return f"{found[1]} {found[2]}"


def passes(step: Callable[[], str]) -> bool:
    try:
        print(f"ok    {step.__name__}: {step()}", flush=True)
    except (Failure, OSError, subprocess.TimeoutExpired) as error:
        print(f"FAIL  {step.__name__}: {error}", flush=True)
        return False
    return True


def main() -> int:
    if len(sys.argv) != 2:
        print(__doc__, file=sys.stderr)
        return 2
    with tempfile.TemporaryDirectory(prefix="gtrace-extract-") as folder:
        story = Story(Path(sys.argv[1]).resolve(), Path(folder))
        steps = [
            story.finds_the_bug,
            story.extract_is_small,
            story.extract_reproduces,
            story.pack_reproduces,
            story.dump_loads,
            story.sanitizer_names_the_access,
        ]
        passed = sum(passes(step) for step in steps)
    print(f"{passed} passed, {len(steps) - passed} failed")
    return 0 if passed == len(steps) else 1


if __name__ == "__main__":
    sys.exit(main())
