"""Every kind of frame, each often enough for the interpreter to specialise its instructions."""

import asyncio
import contextlib
import sys
from collections.abc import Iterator
from types import FrameType

from probe import MAX_DEPTH, check, describe, released


def nested(depth: int) -> int:
    return nested(depth - 1) if depth else check()


class Outer:
    class Inner:
        def __init__(self) -> None:
            check()

        def __getitem__(self, index: int) -> int:
            return check()

        def __del__(self) -> None:
            finalised.append(check())

        @property
        def value(self) -> list[int]:
            return (lambda: [check() for _ in range(2)])()


def generator() -> Iterator[int]:
    check()
    try:
        yield check()
    except KeyError:
        yield check()


def delegating() -> Iterator[int]:
    yield from generator()


@contextlib.contextmanager
def managed() -> Iterator[int]:
    yield check()
    check()


async def coroutine(depth: int) -> int:
    await asyncio.sleep(0)
    return await coroutine(depth - 1) if depth else check()


def several_lines() -> int:
    return check(
        check(),
        [
            check(),
        ],
        *sorted([1, 2], key=check),
    )


def run_source(source: str, file: str) -> dict:
    scope = {"check": check, "released": released}
    exec(compile(source, file, "exec"), scope)
    return scope


def traced(frame: FrameType, event: str, argument: object) -> object:
    check()
    return traced


class Subclass(str):
    pass


finalised = []
for _ in range(100):
    nested(5)
    assert Outer.Inner()[0] and Outer.Inner().value
    steps = delegating()
    next(steps)
    steps.throw(KeyError())
    with managed():
        several_lines()
assert len(finalised) == 200

asyncio.run(coroutine(3))
assert len(describe(nested(2 * MAX_DEPTH))) == MAX_DEPTH

# Steps of many lines, forwards and back, and lines of many instructions.
run_source("check(" + "\n" * 5000 + "check()," + "\n" * 200 + "check())\ncheck()", "far.py")
run_source("[" + "check, " * 2000 + "]; check()\n" + "x = 1\n" * 3000 + "check()", "long.py")

for name in ["café", "训练", "𠀀x"]:
    run_source(f"def {name}(): check()\n{name}()", f"/{name}/🚀.py")
    run_source("check()", Subclass(name))
    run_source("check()", Subclass("ascii"))
stack = run_source("stack = released.probe_current()", "not-\udcff-utf8.py")["stack"]
assert describe(stack)[0] == ("not-\ufffd-utf8.py", "<module>", 1)

# Only lines are traced: at a call event, the frame is not at an instruction of its own yet.
sys.settrace(lambda frame, *_: traced if frame.f_code is several_lines.__code__ else None)
several_lines()
sys.settrace(None)

assert released.probe_warnings() == b""
