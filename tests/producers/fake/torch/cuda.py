"""Keeps its rings, markers and times as CUDACachingAllocator.cpp does."""

import sys
import threading
import time
from collections import deque
from collections.abc import Callable
from typing import Any

DEVICES = range(2)

memory = sys.modules[__name__]
initialized = False
has_history = True
#: How much too long the past looks to a snapshot, as after slewing of the wall clock.
stretch = 0.0
#: Runs between a snapshot's copy of a ring and its marker, as another thread may.
during_snapshot: Callable[[], None] | None = None

_lock = threading.RLock()
_queued: list[Callable[[], None]] = []
_rings: list[deque[tuple[str, int, int, int]]] = [deque(maxlen=0) for _ in DEVICES]
_segments: list[dict[int, int]] = [{} for _ in DEVICES]
_blocks: list[dict[int, int]] = [{} for _ in DEVICES]
_counts = [{"allocated": 0, "freed": 0} for _ in DEVICES]
_offset = max(time.time_ns() - time.monotonic_ns() for _ in range(100))


def act(action: str, address: int, size: int, device: int = 0) -> int:
    """Does what the allocator would, and returns when, on CLOCK_MONOTONIC."""
    global initialized
    if not initialized:
        initialized = True
        for call in _queued:
            call()
    with _lock:
        if action == "segment_alloc":
            _segments[device][address] = size
        elif action == "alloc":
            _blocks[device][address] = size
            _counts[device]["allocated"] += 1
        elif action == "free_requested":
            del _blocks[device][address]
            _counts[device]["freed"] += 1
        stamp = time.monotonic_ns()
        _rings[device].append((action, address, size, stamp))
        return stamp


def _lazy_call(call: Callable[[], None]) -> None:
    if initialized:
        call()
    else:
        _queued.append(call)


def memory_stats_as_nested_dict(device: int) -> dict[str, Any]:
    return {"allocation": {"all": dict(_counts[device])}}


def _record_memory_history(
    enabled: str | None,
    context: str | None = "all",
    stacks: str = "all",
    max_entries: int = sys.maxsize,
) -> None:
    assert initialized, "this would have started CUDA"
    if not has_history:
        raise RuntimeError("cudaMallocAsync does not yet support recordHistory.\nMore.")
    with _lock:
        _rings[:] = [deque(ring, max_entries if enabled else 0) for ring in _rings]


def _snapshot() -> dict[str, Any]:
    now = time.monotonic_ns()
    traces, segments = [], []
    for device in DEVICES:
        with _lock:
            traces.append([_entry(*entry, now) for entry in _rings[device]])
            if during_snapshot and device == 0:
                during_snapshot()
            segments += [_segment(device, *item) for item in _segments[device].items()]
            act("snapshot", 0, sum(_blocks[device].values()), device)
    return {"segments": segments, "device_traces": traces}


def _entry(action: str, address: int, size: int, stamp: int, now: int) -> dict[str, Any]:
    wall = stamp + _offset - round((now - stamp) * stretch)
    key = "device_free" if action == "oom" else "addr"
    return {"action": action, key: address, "size": size, "time_us": wall // 1000}


def _segment(device: int, base: int, total: int) -> dict[str, Any]:
    blocks, end = [], base
    for address, size in sorted(_blocks[device].items()):
        if base <= address < base + total:
            rounded = -(-size // 512) * 512
            if end < address:
                blocks.append(_block("inactive", address - end, 1))
            blocks.append(_block("active_allocated", rounded, size))
            end = address + rounded
    blocks.append(_block("inactive", base + total - end, 1))
    return {"device": device, "address": base, "total_size": total, "blocks": blocks}


def _block(state: str, size: int, requested: int) -> dict[str, Any]:
    return {"state": state, "size": size, "requested_size": requested}
