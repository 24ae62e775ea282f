"""How numba compiles the kernels."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])
# Reordering sums lets them use SIMD. Reference counts, which `_nrt` turns off, would cost an
# atomic operation for each array that is passed on.
_OPTIONS = {"fastmath": {"reassoc", "contract"}, "error_model": "numpy", "_nrt": False}


def inlined(function: F) -> F:
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, **_OPTIONS}
    return cast(F, numba.njit(forceinline=True, **options)(function))


def entry_point(function: F) -> F:
    options = {"nogil": True, "no_cfunc_wrapper": True, **_OPTIONS}
    try:
        return cast(F, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # numba found no folder that it may write its cache to
        return cast(F, numba.njit(**options)(function))


def compiled(kernel: Any, *example: object) -> Any:
    """The machine code for such arguments. Calling it directly saves 2 µs of type dispatch."""
    return _entry(kernel, tuple(map(numba.typeof, example)))


@cache
def _entry(kernel: Any, signature: tuple[Any, ...]) -> Any:
    with suppress(OSError):  # a full disk: the code is compiled, and only its cache is not written
        kernel.compile(signature)
    return kernel.compile(signature)
