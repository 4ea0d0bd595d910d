"""The facts in a report that explain a failed replay, a line each."""

from collections.abc import Iterator
from pathlib import PurePath

from .judge import Json
from .steps import Step

MAX_LISTED = 3


def digest(step: Step) -> list[str]:
    if step.report is None or not step.problems:
        return []
    try:
        return list(facts(step.report))
    except (AttributeError, KeyError, TypeError):
        return []


def facts(report: Json) -> Iterator[str]:
    for finding in report["findings"][:1]:
        yield f"finding 1 of {len(report['findings'])}: {locate(finding)}"
    for problem in report.get("problems", [])[:MAX_LISTED]:
        yield f"problem: {problem}"
    for key in ("unguarded", "partly_guarded_for"):
        if counts := report["launches"].get(key):
            yield f"{key}: " + ", ".join(f"{count} {reason}" for reason, count in counts.items())
    for launch in report.get("nondeterministic_launches", [])[:MAX_LISTED]:
        yield f"nondeterministic: {launch['kernel']}"


def locate(finding: Json) -> str:
    parts = [" ".join(filter(None, [finding["kind"], finding.get("side")]))]
    if argument := finding.get("argument"):
        parts.append("argument {index}+{offset}".format_map(argument))
    if block := finding.get("block"):
        parts.append(f"block of {block['bytes']} bytes")
    if finding.get("event") is not None:
        parts.append(f"event {finding['event']}")
    for frame in (finding.get("launched_at") or [])[:1]:
        parts.append(f"{PurePath(frame['file'] or '?').name}:{frame['line']}")
    # Last, since a long name is the first thing to cut.
    return ", ".join(filter(None, [*parts, finding.get("kernel")]))
