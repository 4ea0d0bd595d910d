"""Decides how a case is recorded, and which replays it gets."""

from dataclasses import dataclass, replace

from .cases import Case

ALL_CHECKS = ["--guard-blocks", "--regions-strict", "--races", "--poison"]
DEEP_RECORDING = ["--quarantine", "--watch-host"]
FLAG_FOR_KIND = {
    "stream-race": "--races",
    "escaped-capture": "--races",
    "host-overwrite": "--races",
    "uninitialized-read": "--poison",
}
DROPPABLE = ("launched_at", "--races", "--poison")


@dataclass(frozen=True)
class Scope:
    """How a run departs from the rules in README.md."""

    without: tuple[str, ...]
    plain_only: bool
    no_placement: bool
    deep: bool


@dataclass(frozen=True)
class Replay:
    name: str
    flags: list[str]


def reason_to_skip(case: Case, scope: Scope) -> str | None:
    needed = FLAG_FOR_KIND.get(case.kind or "")
    return f"needs {needed}" if needed in scope.without else None


def record_flags(case: Case, scope: Scope) -> list[str]:
    added = DEEP_RECORDING if scope.deep and not case.kind else []
    return [*case.record_flags, *(flag for flag in added if flag not in case.record_flags)]


def replays(case: Case, scope: Scope) -> list[Replay]:
    def replay(name: str, flags: list[str]) -> Replay:
        return Replay(name, [f for f in flags + case.replay_flags if f not in scope.without])

    if case.kind or case.status:
        return [replay("checked" if case.flags else "plain", case.flags or [])]
    planned = [replay("plain", [])]
    if not scope.plain_only:
        flags = case.flags or ALL_CHECKS
        added = ["--in-kernel"] if scope.deep and "--in-kernel" not in flags else []
        planned.append(replay("checked", flags + added))
    if scope.no_placement and not case.stores_pointers:
        planned.append(replay("moved", ["--no-placement"]))
    return planned


def with_nan(case: Case) -> Case:
    flags = case.flags or ALL_CHECKS
    if case.kind or case.status or case.makes_nan or "--nan" in flags:
        return case
    return replace(case, flags=[*flags, "--nan"])
