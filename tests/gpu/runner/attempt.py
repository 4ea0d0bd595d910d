"""Carries out one case once: builds, records, replays and judges it."""

import contextlib
import itertools
import json
import shutil
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from .cases import CHECKOUT, Case
from .judge import judge_recording, judge_replay
from .plan import Replay, Scope, reason_to_skip, replays
from .programs import Programs
from .steps import Limits, OutOfTime, Step, run_step

# Many cases run at once, and each library would start a thread for every core.
FEW_THREADS = {"OMP_NUM_THREADS": "2", "MKL_NUM_THREADS": "2", "OPENBLAS_NUM_THREADS": "2"}


@dataclass
class Attempt:
    case: Case
    number: int
    steps: list[Step] = field(default_factory=list)
    skipped_because: str | None = None
    finished: bool = True

    @property
    def failed_steps(self) -> list[Step]:
        return [step for step in self.steps if step.problems]

    @property
    def verdict(self) -> str:
        if self.failed_steps:
            return "FAIL"
        if not self.finished:
            return "LATE"
        return "skip" if self.skipped_because else "pass"


@dataclass(frozen=True)
class Harness:
    """What all attempts share."""

    gtrace: Path
    scratch: Path
    programs: Programs
    scope: Scope
    limits: Limits
    keep: Path | None

    def carry_out(self, attempt: Attempt) -> None:
        attempt.skipped_because = reason_to_skip(attempt.case, self.scope)
        if attempt.skipped_because:
            return
        folder = Path(tempfile.mkdtemp(prefix="case-", dir=self.scratch))
        trace = unused_path(self.keep, attempt) if self.keep else folder / "trace"
        try:
            self._record(attempt, folder, trace)
            if not attempt.failed_steps:
                for replay in replays(attempt.case, self.scope):
                    self._replay(attempt, replay, folder, trace)
        except OutOfTime:
            attempt.finished = False
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def _record(self, attempt: Attempt, folder: Path, trace: Path) -> None:
        case = attempt.case
        program, builds = self.programs.prepare(case)
        attempt.steps += builds
        if attempt.failed_steps:
            return
        command = [str(self.gtrace), "record", "-o", str(trace), "--", *program]
        step = Step("record", command + [expand(argument) for argument in case.args])
        attempt.steps.append(step)
        env = FEW_THREADS | {name: expand(value) for name, value in case.env.items()}
        run_step(step, folder, env, self.limits)
        if step.status is not None:
            step.problems += judge_recording(case, step)

    def _replay(self, attempt: Attempt, replay: Replay, folder: Path, trace: Path) -> None:
        report = folder / f"{replay.name}.json"
        command = [str(self.gtrace), "replay", str(trace), *replay.flags, "--report", str(report)]
        step = Step(replay.name, command)
        attempt.steps.append(step)
        run_step(step, folder, {}, self.limits)
        with contextlib.suppress(FileNotFoundError, ValueError):
            step.report = json.loads(report.read_text())
        if step.status is not None:
            step.problems += judge_replay(attempt.case, replay, step, self.scope)


def expand(text: str) -> str:
    return text.replace("{checkout}", str(CHECKOUT))


def unused_path(folder: Path, attempt: Attempt) -> Path:
    """`gtrace record` would add to a trace that an earlier run left, and both would be replayed."""
    name = attempt.case.name + (f"-{attempt.number}" if attempt.number > 1 else "")
    names = itertools.chain([name], (f"{name}.{count}" for count in itertools.count(2)))
    return next(folder / name for name in names if not (folder / name).exists())
