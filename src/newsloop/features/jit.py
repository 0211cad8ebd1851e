"""Compile hot loops with Numba, once for each version of their source."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, ParamSpec, TypeAlias, TypeVar, cast

import numba
from numpy.typing import NDArray
from platformdirs import user_cache_path

Array: TypeAlias = NDArray[Any]
Record: TypeAlias = Any  # one row of a structured array
Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")

# Numba notices a change to a function's own file only, not to the files of what it calls.
# Kernels call only into this package, so its source names the cache.
_SOURCE = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
_CACHE = user_cache_path("newsloop") / hashlib.sha256(_SOURCE).hexdigest()[:16]


def kernel(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    return _compile(function)


def long_kernel(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """A kernel that lets other threads run meanwhile."""
    return _compile(function, nogil=True)


def leaf_kernel(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """A kernel that makes no array, so it is inlined and counts no references to the store's."""
    return _compile(function, _nrt=False, forceinline=True)


def vector_kernel(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """A kernel whose sums may be reordered to use vector instructions. It must meet no NaN."""
    return _compile(function, fastmath=True)


def _compile(
    function: Callable[Parameters, Result], **options: bool
) -> Callable[Parameters, Result]:
    others_cache, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(_CACHE)
    try:
        compiled = numba.njit(cache=True, error_model="numpy", **{"_nrt": True, **options})(
            function
        )
    finally:
        numba.config.CACHE_DIR = others_cache
    return cast(Callable[Parameters, Result], compiled)
