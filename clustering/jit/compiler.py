"""The one way that a function becomes a compiled kernel."""

from collections.abc import Callable
from typing import Any

import numba

from .kernel_cache import KernelCache


def kernel(function: Callable[..., Any]) -> Any:
    """Compile on first use, release the GIL, and cache the machine code on disk."""
    dispatcher = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True)(function)
    dispatcher._cache = KernelCache(function)
    return dispatcher


def subroutine(function: Callable[..., Any]) -> Any:
    """Compile a function that only kernels call. LLVM inlines it, so it may take and return vectors.

    It counts no references, which would be atomic operations in hot loops, and so it may not allocate arrays.
    """
    unwrapped = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return numba.njit(error_model="numpy", forceinline=True, _nrt=False, **unwrapped)(function)
