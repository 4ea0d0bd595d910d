#!/usr/bin/env python3
"""Measures gtrace on a real GPU, beside the plain program and the tools that it is compared with.

A row's variants take turns, so that a drifting clock or a busy neighbour slows all of them alike.
"""

import argparse
import json
import sys
import tempfile
import time
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path

from suite.processes import Failure, run
from suite.rows import ROWS, Setting
from suite.tables import Table


def main() -> int:
    options = parse_command_line()
    gtrace = options.gtrace.resolve()
    tables: list[Table] = []
    failed: list[str] = []
    try:
        print(run(["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"]))
        print(run([gtrace, "--version"]))
    except Failure as failure:
        sys.exit(str(failure))
    with tempfile.TemporaryDirectory(prefix="gtrace-bench-", dir=options.folder) as folder:
        for name in options.rows:
            row, start = ROWS[name], time.perf_counter()
            print(f"\n## {name}", flush=True)
            try:
                with ExitStack() as stack:
                    setting = Setting(gtrace, Path(folder), options.rounds or row.rounds, stack)
                    for table in row.measure(setting):
                        tables.append(table)
                        print(f"\n{table}", flush=True)
            except Failure as failure:
                failed.append(name)
                print(failure, flush=True)
            print(f"\n({time.perf_counter() - start:.0f} s)", flush=True)
    if options.json:
        options.json.write_text(json.dumps([asdict(table) for table in tables], indent=2))
    if failed:
        print(f"\nfailed: {', '.join(failed)}")
    return 1 if failed else 0


def parse_command_line() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="rows:\n" + "\n".join(f"  {n:<13}{r.measure.__doc__}" for n, r in ROWS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("rows", nargs="*", metavar="ROW", help="(default: all)")
    add("--rounds", type=int, help="samples of each variant (default: 2 to 5, by the row's cost)")
    add("--gtrace", type=Path, default=Path(__file__).resolve().parents[1] / "dist/gtrace")
    add("--folder", type=Path, help="where traces go; needs 11 GB (default: the temporary one)")
    add("--json", type=Path, metavar="FILE", help="also write every sample there")
    options = parser.parse_args()
    if options.rounds is not None and options.rounds < 1:
        parser.error("--rounds must be at least 1")
    if options.folder and not options.folder.is_dir():
        parser.error(f"{options.folder} is not a folder")
    for name in options.rows:
        if name not in ROWS:
            parser.error(f"there is no row {name!r}; choose from {', '.join(ROWS)}")
    options.rows = options.rows or list(ROWS)
    return options


if __name__ == "__main__":
    sys.exit(main())
