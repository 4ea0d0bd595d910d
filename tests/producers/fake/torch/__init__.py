"""As much of PyTorch as the producer touches: the memory history of two devices."""

from . import cuda

__all__ = ["cuda"]
