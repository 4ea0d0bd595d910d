"""Declares PyTorch's tensors to gtrace, for builds where its allocator hooks fail.

    gtrace record -- python -m gtrace_torch_regions train.py ARGS...

or call `start()` in the script. It needs gtrace_regions.py beside it, and does nothing
if GTRACE_OUTPUT is unset.

A thread copies the allocator's memory history to `torch.hrrr`. What it relies on, from
c10/cuda/CUDACachingAllocator.cpp and c10/util/ApproximateClock.h:

- Each device has a ring of entries. A snapshot copies all of it and removes nothing.
  Clearing it would lose what other threads did since the copy.
- A snapshot then lists the segments, and adds a "snapshot" entry under the same lock.
  So its segments are the state at that entry, which the next snapshot shows.
- "alloc" has the size that was asked for. "free_requested" is when a tensor died.
- `time_us` is the CPU's cycle counter, mapped to the wall clock and cut to whole
  microseconds. Each snapshot fits a new straight line, which is exact at its own time.
"""

from __future__ import annotations

import atexit
import importlib.abc
import importlib.util
import multiprocessing.util
import os
import runpy
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, NamedTuple

from gtrace_regions import Kind, Op, Record, Sidecar, enabled, now, warn

Entry = dict[str, Any]

#: The tag of a block that was in use before its record's stamp: "LIVE" in ASCII.
ALREADY_LIVE = 0x4556494C

# A block is declared this much early and ended this much late, to absorb clock error.
_MARGIN_NS = 2_500
# How far one entry's time can move between two snapshots: a fixed part, and the share
# of its age by which NTP may slew the wall clock.
_DRIFT_NS = 1_000_000
_MAX_SLEW = 500e-6
_POLL_SECONDS = 0.025
_STALE_NS = 1_000_000_000
_ENTRIES = 1 << 17


class _Snapshot(NamedTuple):
    traces: list[list[Entry]]
    segments: list[dict[str, Any]]
    stamp: int
    #: The wall clock less CLOCK_MONOTONIC.
    offset: int


def _wall(entry: Entry) -> int:
    """The middle of the entry's microsecond, in nanoseconds."""
    return int(entry["time_us"]) * 1000 + 500


def _alike(a: Entry, b: Entry) -> bool:
    return all(a.get(key) == b.get(key) for key in ("action", "addr", "size"))


def _last_marker(entries: list[Entry]) -> int | None:
    indices = reversed(range(len(entries)))
    return next((i for i in indices if entries[i]["action"] == "snapshot"), None)


class _Bookmark(NamedTuple):
    """The last entry read, as a distance from the "snapshot" entry before it.

    Entries have no numbers, their times shift, and a training loop repeats them within
    microseconds. Snapshots are far enough apart to be known by their times.
    """

    marker: Entry
    distance: int
    entry: Entry
    #: When the entry was made, on CLOCK_MONOTONIC.
    stamp: int
    offset: int

    def find(self, entries: list[Entry], snapshot: _Snapshot) -> int | None:
        """The entry's index in a later copy of the ring, if it is still there."""
        candidates = [
            (abs(_wall(marker) - _wall(self.marker)), index + self.distance)
            for index, marker in enumerate(entries)
            if marker["action"] == "snapshot"
            and index + self.distance < len(entries)
            and _alike(marker, self.marker)
            and _alike(entries[index + self.distance], self.entry)
        ]
        if not candidates:
            return None
        shift, index = min(candidates)
        age = snapshot.stamp + self.offset - _wall(self.marker)
        step = abs(snapshot.offset - self.offset)
        return index if shift <= _DRIFT_NS + _MAX_SLEW * age + step else None


class _Device:
    """One device's live blocks and segments, kept in step with its ring."""

    def __init__(self, index: int) -> None:
        self._index = index
        self._live: dict[Kind, dict[int, int]] = {Kind.BLOCK: {}, Kind.SEGMENT: {}}
        self._bookmark: _Bookmark | None = None
        self._last_stamp = 0

    def follow(self, snapshot: _Snapshot) -> list[Record] | None:
        """The records for the entries not yet read, or None if some are gone."""
        entries = snapshot.traces[self._index]
        bookmark = self._bookmark
        start = bookmark.find(entries, snapshot) if bookmark else None
        marker = _last_marker(entries)
        if bookmark is None or start is None or marker is None:
            return None
        # Two instants are known on both clocks: the bookmark and the snapshot. Going by
        # those undoes what slewing or a step of the wall clock did to PyTorch's line.
        origin = _wall(entries[start])
        span = snapshot.stamp + snapshot.offset - origin
        rate = (snapshot.stamp - bookmark.stamp) / span if span > _DRIFT_NS else 1.0
        stamps = [
            bookmark.stamp + round((_wall(entry) - origin) * rate) for entry in entries[start:]
        ]
        self._bookmark = _Bookmark(
            entries[marker],
            len(entries) - 1 - marker,
            entries[-1],
            stamps[-1],
            snapshot.offset,
        )
        records = [
            record
            for index in range(start + 1, len(entries))
            for record in self._apply(entries[index], stamps[index - start])
        ]
        return self._widen(records, stamps[-1] + 500)

    def restart(self, state: _Snapshot, following: _Snapshot) -> list[Record]:
        """Takes up the segments of `state`, at the entry that it left in the ring."""
        entries = following.traces[self._index]
        index = _last_marker(entries)
        if index is None:
            raise RuntimeError("the memory history is too short, or is not being kept")
        marker = entries[index]
        stamp = max(_wall(marker) - following.offset, self._last_stamp)
        self._bookmark = _Bookmark(marker, 0, marker, stamp, following.offset)

        # Blocks are unknown since the last record. Until now, let each segment be one
        # block, so that no launch in between is accused by a stale picture.
        covers = self._live[Kind.SEGMENT]
        records = list(self._replace(Kind.BLOCK, covers, self._last_stamp))
        segments = [s for s in state.segments if s["device"] == self._index]
        sizes = {segment["address"]: segment["total_size"] for segment in segments}
        records += self._replace(Kind.SEGMENT, sizes, stamp)
        records += self._replace(Kind.BLOCK, dict(_live_blocks(segments)), stamp)
        self._last_stamp = stamp
        return records

    def _apply(self, entry: Entry, stamp: int) -> Iterator[Record]:
        action, address, size = entry["action"], entry.get("addr", 0), entry["size"]
        segments = self._live[Kind.SEGMENT]
        if action == "alloc":
            yield self._add(Kind.BLOCK, address, size, stamp)
        elif action == "free_requested" and address in self._live[Kind.BLOCK]:
            yield self._delete(Kind.BLOCK, address, stamp)
        elif action == "segment_alloc":
            yield self._add(Kind.SEGMENT, address, size, stamp)
        elif action == "segment_map":
            # A block can span several mappings of an expandable segment: join them.
            start = next((a for a, n in segments.items() if a + n == address), address)
            end = address + size
            if end in segments:
                above = self._delete(Kind.SEGMENT, end, stamp)
                end += above.size
                yield above
            yield self._add(Kind.SEGMENT, start, end - start, stamp)
        elif action in ("segment_free", "segment_unmap"):
            end = address + size
            hit = [(a, a + n) for a, n in segments.items() if a < end and address < a + n]
            for low, high in hit:
                yield self._delete(Kind.SEGMENT, low, stamp)
                if low < address:
                    yield self._add(Kind.SEGMENT, low, address - low, stamp)
                if end < high:
                    yield self._add(Kind.SEGMENT, end, high - end, stamp)

    def _widen(self, records: list[Record], horizon: int) -> list[Record]:
        """Stretches each block's life by the margin, as far as the order allows.

        A free and the allocation after it, often of the same address, meet halfway.
        No stamp passes `horizon`, after which unread entries may come.
        """
        stamps = []
        for record in reversed(records):
            if record.kind is Kind.SEGMENT:
                horizon = stamp = record.stamp
            elif record.op is Op.ADD:
                horizon, stamp = record.stamp, record.stamp - _MARGIN_NS
            else:
                stamp = min(record.stamp + _MARGIN_NS, (record.stamp + horizon) // 2)
            stamps.append(stamp)
        widened = []
        for record in records:
            self._last_stamp = max(self._last_stamp, stamps.pop())
            widened.append(Record(*record[:-1], self._last_stamp))
        return widened

    def _replace(self, kind: Kind, live: dict[int, int], stamp: int) -> Iterator[Record]:
        old = self._live[kind]
        for address in [a for a in old if old[a] != live.get(a)]:
            yield self._delete(kind, address, stamp)
        for address in [a for a in live if a not in old]:
            yield self._add(kind, address, live[address], stamp, ALREADY_LIVE)

    def _add(self, kind: Kind, address: int, size: int, stamp: int, tag: int = 0) -> Record:
        self._live[kind][address] = size
        return Record(Op.ADD, kind, self._index, tag, address, size, stamp)

    def _delete(self, kind: Kind, address: int, stamp: int) -> Record:
        size = self._live[kind].pop(address)
        return Record(Op.DELETE, kind, self._index, 0, address, size, stamp)


def _live_blocks(segments: list[dict[str, Any]]) -> Iterator[tuple[int, int]]:
    for segment in segments:
        address = segment["address"]
        for block in segment["blocks"]:
            if block["state"] == "active_allocated":
                yield address, block["requested_size"]
            address += block["size"]


class _Producer:
    """Owns PyTorch's memory history, and the thread that reads it."""

    def __init__(self, torch: ModuleType) -> None:
        self._cuda = torch.cuda
        self._sidecar = Sidecar("torch")
        self._devices: list[_Device] = []
        self._capacity = _ENTRIES
        self._pid: int | None = None
        self._lock = threading.RLock()
        self._stopped = threading.Event()
        self._warned_of_loss = False
        self._activity_read = 0
        self._stale_at = 0

    def begin(self) -> None:
        """Call it once CUDA is initialized."""
        self._pid = os.getpid()
        self._guarded(self._begin)

    def flush(self) -> None:
        """Reads the history now."""
        self._guarded(self._read)

    def stop(self) -> None:
        """Reads the history for the last time."""
        self.flush()
        self._stopped.set()

    def _guarded(self, work: Callable[[], None]) -> None:
        # A child forked after `begin` cannot use CUDA, and may find the lock held.
        if self._pid != os.getpid():
            return
        with self._lock:
            try:
                if not self._stopped.is_set():
                    work()
            except Exception as error:  # noqa: BLE001 - the program must run on
                self._stopped.set()
                reason = str(error).partition("\n")[0]
                warn(f"stopped declaring PyTorch's blocks: {reason}")

    def _begin(self) -> None:
        self._capacity = int(os.environ.get("GTRACE_TORCH_HISTORY", _ENTRIES))
        self._restart()
        # multiprocessing's forked workers leave without running `atexit`.
        multiprocessing.util.Finalize(None, self.stop, exitpriority=0)
        threading.Thread(target=self._poll, name="gtrace-regions", daemon=True).start()

    def _poll(self) -> None:
        while not self._stopped.wait(_POLL_SECONDS):
            self._guarded(self._read_if_due)

    def _read_if_due(self) -> None:
        # A snapshot costs as much as the ring is long, so the cheap counters decide.
        # The ring must hold two reads' worth, to reach back to the bookmark's marker.
        unread = self._activity() - self._activity_read
        if unread > self._capacity // 3 or (unread and now() > self._stale_at):
            self._read()

    def _activity(self) -> int:
        """About how many entries the allocator has made: a free makes two."""
        total = 0
        for device in range(len(self._devices)):
            stats = self._cuda.memory_stats_as_nested_dict(device)
            counts = stats.get("allocation", {}).get("all", {})
            total += counts.get("allocated", 0) + 2 * counts.get("freed", 0)
        return total

    def _read(self) -> None:
        self._activity_read = self._activity()
        snapshot = self._snapshot()
        followed = [device.follow(snapshot) for device in self._devices]
        self._sidecar.write(record for records in followed for record in records or ())
        if None in followed:
            if not self._warned_of_loss:
                self._warned_of_loss = True
                warn(
                    "PyTorch's memory history overflowed or was reset, so its blocks "
                    "go unchecked for a stretch; raise GTRACE_TORCH_HISTORY "
                    f"(now {self._capacity} entries)"
                )
            self._restart()
        # Reads that only keep the file fresh get a twentieth of the time at most.
        self._stale_at = now() + max(_STALE_NS, 20 * (now() - snapshot.stamp))

    def _restart(self) -> None:
        # Turning it off empties the ring, which PyTorch cannot resize once it wraps.
        self._cuda.memory._record_memory_history(None)
        self._cuda.memory._record_memory_history(
            "all", context=None, stacks="python", max_entries=self._capacity
        )
        state, following = self._snapshot(), self._snapshot()
        self._devices = self._devices or [_Device(i) for i in range(len(state.traces))]
        for device in self._devices:
            self._sidecar.write(device.restart(state, following))

    def _snapshot(self) -> _Snapshot:
        offset, stamp = _clock_offset(), now()
        raw = self._cuda.memory._snapshot()
        return _Snapshot(raw["device_traces"], raw["segments"], stamp, offset)


def _clock_offset() -> int:
    """The wall clock less CLOCK_MONOTONIC, from the least disturbed of a few tries."""
    tries = [(now(), time.time_ns(), now()) for _ in range(8)]
    before, wall, after = min(tries, key=lambda times: times[2] - times[0])
    return wall - (before + after) // 2


class _AfterImport(importlib.abc.MetaPathFinder):
    """Waits for the program to import torch, which may set variables for it first."""

    def __init__(self, then: Callable[[ModuleType], None]) -> None:
        self._then = then
        self._searching = False

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name != "torch" or self._searching:
            return None
        self._searching = True
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._searching = False
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def exec_module(module: ModuleType) -> None:
                execute(module)
                if module.__name__ == name:
                    self._then(module)

            spec.loader.exec_module = exec_module  # type: ignore[method-assign]
        return spec


_started = False
_producer: _Producer | None = None


def start() -> None:
    """Declares blocks from now until exit. It imports no torch and starts no CUDA."""
    global _started
    if _started or not enabled():
        return
    _started = True
    # Registered early, it runs after the program's own handlers.
    atexit.register(stop)
    if "torch" in sys.modules:
        _attach(sys.modules["torch"])
    else:
        sys.meta_path.insert(0, _AfterImport(_attach))


def flush() -> None:
    """Writes all that is known now. Call it before `os._exit`, `exec` or a crash."""
    if _producer:
        _producer.flush()


def stop() -> None:
    """Flushes, and declares nothing more. It runs by itself at exit."""
    if _producer:
        _producer.stop()


def _attach(torch: ModuleType) -> None:
    global _producer
    try:
        _producer = _producer or _Producer(torch)
        # Starting CUDA here would break a program that forks first, or picks its GPUs.
        torch.cuda._lazy_call(_producer.begin)
    except AttributeError as error:
        warn(f"cannot declare PyTorch's blocks: {error}")


def main() -> None:
    """Runs the script or `-m` module that the command line names, as Python would."""
    arguments = sys.argv[1:]
    is_module = arguments[:1] == ["-m"]
    arguments = arguments[is_module:]
    if not arguments or not (is_module or os.path.exists(arguments[0])):
        if arguments:
            warn(f"no such script: {arguments[0]}")
        warn("usage: python -m gtrace_torch_regions (SCRIPT | -m MODULE) [ARGS...]")
        sys.exit(2)
    start()
    sys.argv = arguments
    if is_module:
        runpy.run_module(arguments[0], run_name="__main__", alter_sys=True)
    else:
        sys.path[0] = os.path.dirname(os.path.realpath(arguments[0]))
        runpy.run_path(arguments[0], run_name="__main__")


if __name__ == "__main__":
    # Under its own name, so that a script which calls `start` shares its state.
    importlib.import_module("gtrace_torch_regions").main()
