"""word2vec's subsampling and noise distributions, as tables that all devices share."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from firth.algorithms.word2vec import compute_keep_probabilities
from firth_trainer.numba_utils.jit import kernel


@dataclass(frozen=True)
class SamplingTables:
    """The distributions, by word id.

    Attributes:
        keep_probabilities: The probability that an occurrence survives subsampling.
        subsampled_frequencies: The relative frequency after subsampling.
        noise: The probability of being sampled as a negative.
        alias: (words, 2), Walker's alias table for `noise`. To sample, pick a row uniformly. Take that row's word if 31
            random bits are below column 0, and otherwise the word in column 1.
    """

    keep_probabilities: NDArray[np.float32]
    subsampled_frequencies: NDArray[np.float64]
    noise: NDArray[np.float64]
    alias: NDArray[np.int32]


def build_sampling_tables(counts: NDArray[np.int64], sample: float, exponent: float) -> SamplingTables:
    """Build the tables from word counts, the subsampling threshold `sample`, and the noise `exponent`."""
    keep = compute_keep_probabilities(counts, sample)
    noise = counts.astype(np.float64) ** exponent
    noise /= noise.sum()
    alias = np.empty((len(counts), 2), np.int32)
    _fill_alias_table(noise * len(noise), np.argsort(noise, kind="stable"), alias)
    return SamplingTables(keep.astype(np.float32), keep * counts / (keep * counts).sum(), noise, alias)


@kernel
def _fill_alias_table(mass: NDArray[np.float64], ascending: NDArray[np.intp], alias: NDArray[np.int32]) -> None:
    """Fill each row up to 1 from the word with the most remaining mass. `mass` has mean 1, and is overwritten."""
    low, high = 0, len(mass) - 1
    while low <= high:
        donor = ascending[high]
        if mass[donor] < 1 and low < high:  # The donor's own row now needs filling.
            high -= 1
            word, donor = donor, ascending[high]
        else:
            word = ascending[low]
            low += 1
        alias[word, 0], alias[word, 1] = min(max(mass[word], 0.0), 1.0) * (2**31 - 1), donor
        mass[donor] -= 1 - mass[word]
