"""Programs for the fake torch. The argument names one, which prints JSON."""

import json
import multiprocessing
import os
import sys
import time

imported_early = "torch" in sys.modules

import gtrace_torch_regions as producer  # noqa: E402
from torch import cuda  # noqa: E402


def churn(count: int, address: int = 0x1000) -> list[int]:
    """Reuses an address `count` times. Returns each allocation's and free's time."""
    times = []
    for _ in range(count):
        times.append(cuda.act("alloc", address, 100))
        times.append(cuda.act("free_requested", address, 100))
        cuda.act("free_completed", address, 100)
    return times


def unchanged() -> None:
    print(json.dumps([sys.argv[1:], __name__, imported_early, cuda.initialized]))
    cuda.act("segment_alloc", 0x1000, 0x1000, device=1)
    cuda.act("alloc", 0x1000, 100, device=1)
    cuda.act("oom", 5, 1 << 40, device=1)
    cuda.act("free_requested", 0x1000, 100, device=1)
    cuda.act("free_completed", 0x1000, 100, device=1)
    cuda.act("segment_free", 0x1000, 0x1000, device=1)
    sys.exit(7)


def late_start() -> None:
    cuda.act("segment_alloc", 0x1000, 0x1000)
    cuda.act("alloc", 0x1400, 100)
    producer.start()
    producer.start()
    cuda.act("free_requested", 0x1400, 100)


def wrapping() -> None:
    """Laps the ring many times, with shifting times and work during each snapshot."""
    times = churn(1)
    cuda.during_snapshot = lambda: times.extend(churn(1))
    for lap in range(30):
        with cuda._lock:
            times.extend(churn(10))
        cuda.stretch = 2e-4 * (-1) ** lap
        producer.flush()
        time.sleep(0.002)
    with cuda._lock:
        cuda.during_snapshot = None
    print(json.dumps([str(stamp) for stamp in sorted(times)]))


def slewed() -> None:
    """PyTorch's line is off by 10 microseconds for each of these sleeps."""
    cuda.stretch = 1e-4
    times = []
    for action in ("alloc", "free_requested") * 3:
        times.append(cuda.act(action, 0x1000, 100))
        time.sleep(0.1)
    print(json.dumps([str(stamp) for stamp in times]))


def overflow() -> None:
    cuda.act("segment_alloc", 0x1000, 0x1000)
    cuda.act("alloc", 0x1200, 100)
    producer.flush()
    with cuda._lock:
        cuda.act("free_requested", 0x1200, 100)
        cuda.act("alloc", 0x1400, 200)
        churn(100)
    producer.flush()
    cuda.act("alloc", 0x1600, 300)


def expandable() -> None:
    cuda.act("segment_map", 0x1000, 0x1000)
    cuda.act("segment_map", 0x2000, 0x2000)
    cuda.act("segment_unmap", 0x2000, 0x1000)
    cuda.act("segment_map", 0x2000, 0x1000)


def killed() -> None:
    """Leaves without a flush, once the thread has written by itself."""
    cuda.act("alloc", 0x1000, 100)
    path = f"{os.environ['GTRACE_OUTPUT']}/pid-{os.getpid()}/regions/torch.hrrr"
    while not (os.path.exists(path) and os.path.getsize(path) > 8):
        time.sleep(0.01)
    os._exit(0)


def forks() -> None:
    """One child is forked before CUDA starts, and one after."""
    worker = multiprocessing.get_context("fork").Process(target=churn, args=(1, 0x2000))
    worker.start()
    worker.join()
    churn(1)
    if os.fork() == 0:
        sys.exit()
    os.wait()


def no_history() -> None:
    cuda.has_history = False
    churn(2)
    producer.flush()


globals()[sys.argv[1]]()
