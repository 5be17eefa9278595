"""Utilities shared by the Triton kernels."""

import atexit
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import triton
import triton.language as tl


def kernel(*unspecialised: str) -> Callable[[Callable[..., Any]], Any]:
    """Return a typed `triton.jit` that does not recompile when the named integer arguments change."""
    return lambda function: triton.jit(function, do_not_specialize=unspecialised)


@kernel()
def load_uncached(pointers: tl.tensor, mask: tl.tensor) -> tl.tensor:
    """Load from global memory, bypassing the L1 cache, which is not coherent with other programs' writes."""
    return tl.load(pointers, mask, other=0.0, cache_modifier=".cg")


def ensure_writable_cache() -> None:
    """Switch to a temporary cache directory if Triton's is not writable, because Triton cannot compile without one."""
    try:
        Path(triton.knobs.cache.dir).mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=triton.knobs.cache.dir).close()
    except OSError:
        triton.knobs.cache.dir = tempfile.mkdtemp(prefix="firth-triton-")
        atexit.register(shutil.rmtree, triton.knobs.cache.dir, ignore_errors=True)


def get_multiprocessor_count(device: torch.device) -> int:
    """Return the number of streaming multiprocessors of a CUDA device."""
    return int(torch.cuda.get_device_properties(device).multi_processor_count)
