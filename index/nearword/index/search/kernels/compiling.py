"""How numba compiles the kernels."""

from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar, cast

import numba

from nearword.errors import ConfigurationError
from nearword.index.search.kernels.caching import KernelCache

F = TypeVar("F", bound=Callable[..., Any])
# Reordering sums lets them use SIMD. Reference counts, which `_nrt` turns off, would cost an
# atomic operation for each array that is passed on.
_OPTIONS = {"fastmath": {"reassoc", "contract"}, "error_model": "numpy", "_nrt": False}


def inlined(function: F) -> F:
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, **_OPTIONS}
    return cast(F, numba.njit(forceinline=True, **options)(function))


def entry_point(function: F) -> F:
    options = {"nogil": True, "no_cfunc_wrapper": True, **_OPTIONS}
    if numba.config.DISABLE_JIT:
        raise ConfigurationError(
            "NUMBA_DISABLE_JIT is set, but the search of a large index uses CPU instructions that "
            "Python cannot run. Unset it."
        )
    kernel = numba.njit(**options)(function)
    kernel._cache = KernelCache(function)
    return cast(F, kernel)


def compiled(kernel: Any, *example: object) -> Any:
    """The machine code for such arguments. Calling it directly saves 2 µs of type dispatch."""
    return _entry(kernel, tuple(map(numba.typeof, example)))


@cache
def _entry(kernel: Any, signature: tuple[Any, ...]) -> Any:
    return kernel.compile(signature)
