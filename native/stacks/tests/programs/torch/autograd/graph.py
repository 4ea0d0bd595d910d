"""Has the path and the name of the function in which PyTorch waits for its engine."""


def _engine_run_backward(wait, *arguments):
    return wait(*arguments)
