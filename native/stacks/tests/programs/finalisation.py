"""Exits while daemon threads keep taking stacks, and takes one from a late destructor."""

import atexit
import os
import sys
import threading
import time
from collections.abc import Callable

from probe import check, released


class Late:
    def __del__(self, current: Callable = released.probe_current, put: Callable = os.write) -> None:
        put(1, b"a late stack" if current() else b"no late stack")


def spin() -> None:
    started.release()
    released.probe_nanoseconds(2**31 - 1)


# The daemon threads keep this module's own globals alive.
sys.late = Late()
atexit.register(check)
started = threading.Semaphore(0)
for _ in range(3):
    threading.Thread(target=spin, daemon=True).start()
    started.acquire()
time.sleep(0.01)
