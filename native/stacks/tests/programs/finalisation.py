"""Exits while daemon threads keep taking stacks, and takes one from a late destructor."""

import atexit
import os
import threading
import time

from probe import check, released


class Late:
    def __del__(self, current=released.probe_current, fail=os._exit):
        if current() == 0:
            fail(1)


def spin():
    started.release()
    released.probe_nanoseconds(2**31 - 1)


late = Late()
atexit.register(check)
started = threading.Semaphore(0)
for _ in range(3):
    threading.Thread(target=spin, daemon=True).start()
    started.acquire()
time.sleep(0.01)
