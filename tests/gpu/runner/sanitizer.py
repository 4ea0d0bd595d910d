"""What compute-sanitizer makes of the same bugs."""

import re

from .steps import Step

MEMCHECK = ["compute-sanitizer", "--tool", "memcheck"]
POOL_SETTINGS = {"memcheck": {}, "memcheck, no pool": {"PYTORCH_NO_CUDA_MEMORY_CACHING": "1"}}
# Its error count will not do: that includes every failed API call, even one that a library expects.
MEMORY_ERROR = re.compile(
    r"^=+ (Invalid \S+ (read|write|atomic|access)|Out-of-range|Misaligned|Use-after-free"
    r"|Program hit (cudaError(IllegalAddress|Assert)|CUDA_ERROR_(ILLEGAL_ADDRESS|ASSERT)))"
    r"|thread: \[.*Assertion .* failed",
    re.MULTILINE,
)


def outcome(step: Step) -> str:
    """A bug is `missed` only if the tool watched the program to its end."""
    if MEMORY_ERROR.search(step.output):
        return "found"
    if step.status is None:
        return "timeout" if step.seconds else "error"
    return "missed" if step.status == 0 and "ERROR SUMMARY" in step.output else "error"
