#!/usr/bin/env python3
"""Cuts a late bug down to a file that can be sent, on a real GPU: extract.py PATH_TO_GTRACE."""

import re
import shlex
import shutil
import sys
import tempfile
from pathlib import Path

from story import Failure, Shell, demand, passes, printed

PROGRAM = Path(__file__).resolve().parent / "bugs" / "late_in_training.py"
LOAD_ARRAYS = """
import numpy
table, index = (numpy.load(f"arrays/arg{i}.npy") for i in (0, 1))
print(table.view("float32").shape[0], index.view("int64")[7])
"""


class Story(Shell):
    """Each step uses what the one before printed, as a user would."""

    finding = extracted = extract = ""

    def finds_the_bug(self) -> str:
        self.run(["gtrace", "record", "-o", "trace", "--", sys.executable, str(PROGRAM)])
        self.finding = self.run(["gtrace", "replay", "trace", "--guard-blocks"], 1)
        return shlex.join(printed("extract", self.finding))

    def extract_is_small(self) -> str:
        command = printed("extract", self.finding)
        self.extracted, self.extract = self.run(command), command[-1]
        return f"{self.small_size(self.extract):,} bytes"

    def extract_reproduces(self) -> str:
        seconds = self.reproduce(printed("repeat", self.extracted), PROGRAM)
        return f"{seconds:.2f} s"

    def pack_reproduces(self) -> str:
        self.run(["gtrace", "pack", self.extract, "-o", "bug.tar"])
        seconds = self.reproduce(["gtrace", "replay", "bug.tar", "--guard-blocks"], PROGRAM)
        return f"{seconds:.2f} s"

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
