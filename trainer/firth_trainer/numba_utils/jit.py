"""Numba's decorators with this project's settings, typed so that mypy still checks the callers."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

from firth_trainer.numba_utils.kernel_cache import create_kernel_cache

FunctionT = TypeVar("FunctionT", bound=Callable[..., Any])

# fastmath=True would let the compiler assume that no value is NaN, but the trainer detects divergence by a NaN loss.
_JIT_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"contract"}}


def kernel(function: FunctionT) -> FunctionT:
    """Compile `function` as a cached kernel that releases the GIL."""
    dispatcher = numba.njit(**_JIT_OPTIONS)(function)
    dispatcher._cache = create_kernel_cache(function)  # the attribute that cache=True sets
    return cast(FunctionT, dispatcher)


def inlined(function: FunctionT) -> FunctionT:
    """Compile `function` for inlining into kernels. It must not allocate, because reference counting is disabled."""
    return cast(FunctionT, numba.njit(forceinline=True, no_cpython_wrapper=True, _nrt=False, **_JIT_OPTIONS)(function))
