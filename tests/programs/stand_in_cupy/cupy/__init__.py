"""Stands in for CuPy's memory pool, and for the way that Cython links it to the hooks."""

from cupy.cuda import memory, pool

__all__ = ["memory", "pool"]
