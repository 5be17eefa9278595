"""SplitMix64 (Steele, Lea & Flood 2014) as a stateless generator, so kernel output depends only on the seed."""

import numpy as np

from firth_trainer.numba_utils.jit import inlined


@inlined
def get_random_bits(seed: int, counter: int) -> tuple[int, int]:
    """Return two independent random integers in [0, 2**32) for position `counter` of the stream `seed`."""
    z = np.uint64(seed) + np.uint64(counter) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    z ^= z >> np.uint64(31)
    return int(np.int64(z >> np.uint64(32))), int(np.int64(z & np.uint64(0xFFFFFFFF)))


@inlined
def scale_to_range(bits: int, limit: int) -> int:
    """Map 32 random bits to [0, limit). `limit` must be less than 2**31."""
    return (bits * limit) >> 32
