"""What the other checking tools make of the same bugs."""

import re
from dataclasses import dataclass, field

from .steps import Step

SANITIZER = "compute-sanitizer"
NO_POOL = {"PYTORCH_NO_CUDA_MEMORY_CACHING": "1"}
# Its error count will not do: that includes every failed API call, even one that a library expects.
MEMORY_ERROR = (
    r"^=+ (Invalid \S+ (read|write|atomic|access)|Out-of-range|Misaligned|Use-after-free"
    r"|Program hit (cudaError(IllegalAddress|Assert)|CUDA_ERROR_(ILLEGAL_ADDRESS|ASSERT)))"
    r"|thread: \[.*Assertion .* failed"
)


@dataclass(frozen=True)
class Peer:
    """A tool with its settings. `reports` and `finishes` are patterns of its output."""

    command: list[str]
    reports: str
    finishes: str = "ERROR SUMMARY"
    env: dict[str, str] = field(default_factory=dict)
    # The kinds of bug that it can report. With none, any report counts.
    kinds: tuple[str, ...] = ()


def tool(name: str, *flags: str) -> list[str]:
    return [SANITIZER, "--tool", name, *flags]


PEERS = {
    "memcheck": Peer(tool("memcheck"), MEMORY_ERROR),
    "memcheck, strongest": Peer(
        tool("memcheck", "--padding", "4096", "--track-stream-ordered-races", "all"),
        MEMORY_ERROR,
        env=NO_POOL,
    ),
    "initcheck": Peer(
        tool("initcheck"), r"^=+ +Uninitialized ", env=NO_POOL, kinds=("uninitialized-read",)
    ),
    "racecheck": Peer(
        tool("racecheck"), r"^=+ (Error|Warning): Race reported", "RACECHECK SUMMARY"
    ),
    "stream sanitizer": Peer(
        [], "CSAN detected", "", {"TORCH_CUDA_SANITIZER": "1"}, ("stream-race", "host-overwrite")
    ),
}


def outcome(name: str, step: Step, kind: str | None) -> str:
    """A bug is `missed` only if the tool watched the program to its end."""
    peer = PEERS[name]
    if re.search(peer.reports, step.output, re.MULTILINE):
        return "unrelated" if peer.kinds and kind not in peer.kinds else "found"
    if step.status is None:
        return "timeout" if step.seconds else "error"
    return "missed" if step.status == 0 and peer.finishes in step.output else "error"
