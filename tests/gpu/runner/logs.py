"""Keeps every step's output and report."""

import json
import shlex
import tarfile
from pathlib import Path

from .attempt import Attempt
from .digest import digest


def write_logs(folder: Path, attempts: list[Attempt], summary: str) -> None:
    files = {"summary.txt": summary + "\n"}
    for attempt in attempts:
        place = f"cases/{attempt.case.name}/{attempt.number}"
        files[f"{place}/log.txt"] = combined_log(attempt)
        for step in attempt.steps:
            if step.report is not None:
                files[f"{place}/{step.name}.json"] = json.dumps(step.report, indent=2) + "\n"
    folder.mkdir(parents=True, exist_ok=True)
    with tarfile.open(folder / "logs.tar.gz", "w:gz") as archive:
        for name, text in files.items():
            path = folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
            archive.add(path, name)


def combined_log(attempt: Attempt) -> str:
    lines = []
    for step in [*attempt.steps, *attempt.sanitized.values()]:
        lines += [f"$ {shlex.join(step.command)}", step.output.rstrip()]
        lines += [f"[{step.name}: status {step.status} after {step.seconds:.1f} s]"]
        lines += [*(f"[failed: {problem}]" for problem in step.problems), *digest(step), ""]
    return "\n".join([*lines, f"[{attempt.verdict}]\n"])
