"""The on-disk cache of compiled Numba kernels.

Numba invalidates a kernel only when the kernel's own file changes, but it compiles in helpers and constants from
other files, and pip leaves the cache in place on upgrade. So cache file names include a digest of the whole package.
"""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from numba.core.caching import FunctionCache, IndexDataCacheFile, NullCache

_PACKAGE_DIRECTORY = Path(__file__).parents[1]


@cache
def _compute_source_digest() -> str:
    digest = hashlib.sha256()
    for path in sorted(_PACKAGE_DIRECTORY.rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


class _KernelCache(FunctionCache):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._digest = _compute_source_digest()
        self._cache_file = IndexDataCacheFile(
            self.cache_path, f"{self._impl.filename_base}.{self._digest}", self._digest
        )

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        with suppress(OSError):  # for example another user's file
            return super().load_overload(signature, target_context)
        return None

    def save_overload(self, signature: Any, compile_result: Any) -> None:
        with suppress(OSError):  # If the disk is full, the next run compiles again.
            super().save_overload(signature, compile_result)
            for path in Path(self.cache_path).glob("*.nb[ci]"):
                if self._digest not in path.name:
                    path.unlink(missing_ok=True)


def create_kernel_cache(function: Callable[..., Any]) -> Any:
    """Return the cache for `function`, or one that stores nothing if Numba finds no writable directory."""
    try:
        return _KernelCache(function)
    except RuntimeError:
        return NullCache()
