"""Each thread's hooks. CUPY_CHANGE names a way to differ from the CuPy that gtrace knows."""

import ctypes
import os
import threading

CHANGE = os.environ.get("CUPY_CHANGE")
_EXTRA = b", int" if CHANGE == "signature" else b""
SIGNATURES = {
    "_has_memory_hooks": (ctypes.c_int, b"int (int __pyx_skip_dispatch)"),
    "get_memory_hooks": (ctypes.py_object, b"PyObject *(int __pyx_skip_dispatch%s)" % _EXTRA),
}

_thread = threading.local()


def _has_memory_hooks(_: int = 0) -> bool:
    return "hooks" in vars(_thread)


def get_memory_hooks(_: int = 0) -> dict:
    return vars(_thread).setdefault("hooks", {})


class MemoryHook:
    def ignore(self, **_: int) -> None:
        pass

    malloc_preprocess = malloc_postprocess = free_preprocess = free_postprocess = ignore


_new_capsule = ctypes.PYFUNCTYPE(
    ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p
)(("PyCapsule_New", ctypes.pythonapi))
_functions = {
    name: ctypes.PYFUNCTYPE(result, ctypes.c_int)(globals()[name])
    for name, (result, _) in SIGNATURES.items()
}
__pyx_capi__ = {
    name: _new_capsule(function, SIGNATURES[name][1], None) for name, function in _functions.items()
}
