"""One-time subsampling of a corpus, for the algorithms that count co-occurrences."""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from firth.algorithms.word2vec import compute_keep_probabilities
from firth.errors import TrainingError
from firth_store.matrix import make_block_slices
from firth_trainer.config.count_options import CountOptions
from firth_trainer.config.word_vector_options import GloveOptions
from firth_trainer.corpus.corpus import Corpus
from firth_trainer.memmap import MappedInt32File


def subsample_corpus(corpus: Corpus, options: CountOptions | GloveOptions, scratch: Path) -> Corpus:
    """Return `corpus` with only the occurrences that survive `options.sample`. The vocabulary is unchanged.

    Raises:
        TrainingError: No two adjacent words remain.
    """
    if not options.sample:
        return corpus
    # The appended 1 keeps every line break, whose id is -1.
    keep = np.append(compute_keep_probabilities(corpus.counts, options.sample), 1).astype(np.float32)
    generator, counts, has_pair = np.random.default_rng([options.seed, 2]), np.zeros_like(corpus.counts), False
    with tempfile.TemporaryFile(dir=scratch) as file:
        for block in make_block_slices(len(corpus.ids), 1):
            ids = corpus.ids[block]
            ids = ids[generator.random(len(ids), np.float32) < keep[ids]]
            is_word = ids >= 0
            counts += np.bincount(ids[is_word], minlength=len(counts))
            has_pair |= bool((is_word[1:] & is_word[:-1]).any())
            file.write(ids.data)
            corpus.memmap.release_pages()
        if not has_pair:
            raise TrainingError("Subsampling left no pair of words to train on. Add text, or use `sample=0`.")
        memmap = MappedInt32File(file, options.memory)
    return replace(corpus, counts=counts, ids=memmap.array, memmap=memmap)
