"""examples/probe.rs and engine.c for Python, and the stacks that the interpreter itself reports."""

import ctypes
import faulthandler
import functools
import os
import sys

faulthandler.dump_traceback_later(120, exit=True)

released = ctypes.CDLL(os.environ["PROBE"])
held = ctypes.PyDLL(os.environ["PROBE"])
released.probe_describe.restype = ctypes.c_char_p
released.probe_warnings.restype = ctypes.c_char_p
released.probe_has_stalled.restype = ctypes.c_bool

MAX_DEPTH = 256
Frames = list[tuple[str, str, int]]


def describe(stack: int) -> Frames:
    """The (file, function, line) of each frame of a stack id, innermost first."""
    rows = (row.split("\t") for row in released.probe_describe(stack).decode().splitlines())
    return [(file, function, int(line)) for file, function, line, _ in rows]


def is_native(stack: int) -> bool:
    frames = describe(stack)
    return bool(frames) and all(frame[1:] == ("", 0) for frame in frames)


def expected() -> Frames:
    """What `describe` should give for the caller."""
    frames = []
    frame = sys._getframe(1)
    while frame and len(frames) < MAX_DEPTH:
        code = frame.f_code
        name = getattr(code, "co_qualname", code.co_name)
        frames.append((code.co_filename, name, frame.f_lineno or 0))
        frame = frame.f_back
    return frames


def check(*_: object) -> int:
    """Compares the stack here, with the GIL released and held, and returns its id."""
    first, second, wanted = released.probe_current(), held.probe_current(), expected()
    assert describe(first) == wanted, f"\n{describe(first)}\n{wanted}"
    assert second == first
    return first


class Engine:
    """A native thread. `run` and `submit` take a C function, its argument and a depth."""

    def __init__(self, path: str, name: bytes) -> None:
        library = ctypes.CDLL(path)
        library.engine_start.restype = ctypes.c_void_p
        engine = ctypes.c_void_p(library.engine_start(name))
        # Unlike methods, these add no Python frame.
        self.run = functools.partial(library.engine_run, engine)
        self.submit = functools.partial(library.engine_submit, engine)
        self.wait = functools.partial(library.engine_wait, engine)
