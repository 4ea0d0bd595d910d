"""Records programs with GPU times, and reads their timelines."""

import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path
from threading import Semaphore

CLEAN = Path(__file__).resolve().parents[1] / "clean"
# By what `gtraceTimes` calls the source.
METHODS = {"CUPTI": "--timing", "event pairs": "--timing-events"}
Command = list[str | Path]


def microseconds(kernels: list[dict]) -> float:
    return sum(kernel["dur"] for kernel in kernels)


class Timeline:
    """A Kineto file's events, in order of time."""

    def __init__(self, path: Path) -> None:
        self.envelope = json.loads(path.read_text())
        self.events = sorted(self.envelope["traceEvents"], key=lambda it: it.get("ts", 0))
        self.kernels = self.of("kernel")
        self.called_at = {it["args"]["correlation"]: it["ts"] for it in self.of("cuda_runtime")}

    def of(self, *categories: str) -> list[dict]:
        return [event for event in self.events if event.get("cat") in categories]

    def launched_in(self, name: str) -> list[dict]:
        """The kernels that any thread launched during a range."""
        [span] = [it for it in self.of("user_annotation") if it["name"] == name]
        return [it for it in self.kernels if 0 <= self.launch_time(it) - span["ts"] <= span["dur"]]

    def launch_time(self, kernel: dict) -> float:
        return self.called_at[kernel["args"]["correlation"]]

    def arrows(self) -> list[tuple[dict, dict]]:
        """The work at both ends of each wait between two streams that have some."""
        work = self.of("kernel", "gpu_memcpy", "gpu_memset")
        at = {(it["tid"], it["ts"]): it for it in work}
        ends = {
            (it["id"], it["ph"]): at.get((it["tid"], it["ts"])) for it in self.of("gtrace_wait")
        }
        pairs = [(start, ends[flow, "f"]) for (flow, phase), start in ends.items() if phase == "s"]
        return [pair for pair in pairs if all(pair)]


@dataclass
class Recorder:
    gtrace: Path
    folder: Path
    timeout: float
    slots: Semaphore

    def run(self, *command: str | Path) -> str:
        """Returns stdout and then stderr."""
        paths = os.pathsep.join(filter(None, [str(CLEAN), os.environ.get("PYTHONPATH")]))
        env = os.environ | {"PYTHONPATH": paths, "OMP_NUM_THREADS": "2"}
        with self.slots:
            done = subprocess.run(
                command, capture_output=True, text=True, env=env, timeout=self.timeout
            )
        output = done.stdout + done.stderr
        assert done.returncode == 0, f"{command} ended with {done.returncode}:\n{output[-1500:]}"
        return output

    def record(self, name: str, command: Command, *flags: str) -> str:
        return self.run(self.gtrace, "record", *flags, "-o", self.folder / name, "--", *command)

    def replay(self, name: str, *flags: str) -> str:
        return self.run(self.gtrace, "replay", self.folder / name, *flags)

    def timeline(self, name: str, *methods: str) -> Timeline:
        """Of one process, with nothing missing, and with no kernel before its launch."""
        path = self.folder / f"{name}.json"
        self.run(self.gtrace, "timeline", self.folder / name, "-o", path)
        timeline = Timeline(path)
        found = timeline.envelope["gtraceTimes"]["from"]
        assert not methods or found == list(methods), f"the times came from {found}"
        early = [it for it in timeline.kernels if it["ts"] < timeline.launch_time(it)]
        assert not early, f"started before its launch: {early[0]}"
        return timeline
