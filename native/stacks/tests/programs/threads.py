"""Threads that race to intern the same stacks, and a fork while one of them holds the lock."""

import os
import threading
import time
import warnings

from probe import check, describe, released


def nested(depth: int) -> int:
    return nested(depth - 1) if depth else check()


def work(results: list[int]) -> None:
    together.wait()
    results.extend([nested(depth) for depth in range(40)])


together = threading.Barrier(8)
results = [[] for _ in range(together.parties)]
threads = [threading.Thread(target=work, args=(each,)) for each in results]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
assert len(set(results[0])) == 40
assert all(each == results[0] for each in results)

warnings.simplefilter("ignore", DeprecationWarning)
# The child takes the stack that its parent has just cached.
for is_child in [False, True]:
    stack = nested(3)
    if is_child:
        assert stack == len(describe(stack)), "ids count from 1 again"
        os._exit(0)

    released.probe_stall_next_frame()
    threading.Thread(target=check, daemon=True).start()
    while not released.probe_has_stalled():
        time.sleep(0.001)
    if os.fork():
        assert os.wait()[1] == 0
        break
    released.probe_reset_after_fork()
