"""Has the path and the name of the function in which PyTorch waits for its engine."""

from collections.abc import Callable


def _engine_run_backward(wait: Callable, *arguments: object) -> object:
    return wait(*arguments)
