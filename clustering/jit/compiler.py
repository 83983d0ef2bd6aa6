"""The one way that a function becomes a compiled kernel."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba

_KNOWN_NUMBA = (0, 68)  # the newest whose private interfaces kernel_cache.py is known to fit


def kernel(function: Callable[..., Any]) -> Any:
    """Compile on first use, release the GIL, and cache the machine code on disk."""
    dispatcher = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True)(function)
    if cache := _own_cache():
        dispatcher._cache = cache(function)
        # Kernels use no other package's Numba extensions, and the search for those reads every package's metadata.
        dispatcher._compilation_chain_init_hook = lambda: None
    else:
        with suppress(RuntimeError):  # it has no folder to write to
            dispatcher.enable_caching()
    return dispatcher


def _own_cache() -> Any:
    """`KernelCache`, unless this Numba may differ from those that it was written for. Numba's own is then safer."""
    if tuple(map(int, numba.__version__.split(".")[:2])) <= _KNOWN_NUMBA:
        with suppress(ImportError):
            from .kernel_cache import KernelCache

            return KernelCache
    return None


def subroutine(function: Callable[..., Any]) -> Any:
    """Compile a function that only kernels call. LLVM inlines it, so it may take and return vectors.

    It counts no references, which would be atomic operations in hot loops, and so it may not allocate arrays.
    """
    unwrapped = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return numba.njit(error_model="numpy", forceinline=True, _nrt=False, **unwrapped)(function)
