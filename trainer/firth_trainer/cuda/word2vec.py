"""word2vec training with negative sampling on the Triton kernel."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import torch
from torch import Tensor

from firth_store.manifest import SubwordConfig
from firth_trainer.config.word_vector_options import Word2vecOptions
from firth_trainer.core.base_trainer import Job, JobResult
from firth_trainer.core.word2vec import CorpusSpan
from firth_trainer.corpus.corpus import Corpus
from firth_trainer.cuda.jit import get_multiprocessor_count
from firth_trainer.cuda.word2vec_step import CENTRES, TARGETS, InputBags, word2vec_step
from firth_trainer.pytorch.device_sampler import DeviceSamplingTrainer

_PROGRAMS_PER_MULTIPROCESSOR = 2  # limited by the kernel's register use
_MIN_TILES = 256  # per program and epoch; a small corpus uses fewer programs, which limits gradient staleness
_MAX_SUMMED_RATE = 2.0  # the limit on a tile's summed updates to one negative, times the learning rate


def build_bags(words: Tensor, starts: Tensor, items: Tensor) -> InputBags:
    """Return the input rows of each token in `words`. `starts` and `items` are a `RaggedRows` indexed by word."""
    firsts = starts[words]
    sizes = (starts[words + 1] - firsts) * (words >= 0)
    ends = sizes.cumsum(0)
    indices = torch.repeat_interleave(firsts + sizes - ends, sizes)
    indices += torch.arange(len(indices), device=words.device)
    return InputBags(torch.cat([ends.new_zeros(1), ends]).int(), items[indices])


def get_shared_negative_count(options: Word2vecOptions) -> int:
    """Return the negatives per tile: enough to respect `_MAX_SUMMED_RATE`, rounded up to fill the last block."""
    predicted, words = (1, CENTRES) if options.algo == "cbow" else (options.window + 1, CENTRES + 2 * options.window)
    multiple = min(max(CENTRES * predicted * options.lr / _MAX_SUMMED_RATE, 1), CENTRES)
    minimum = int(multiple * options.negative)
    return minimum + -(minimum + words) % TARGETS


class CudaWord2vecTrainer(DeviceSamplingTrainer):
    """word2vec trainer that launches one Triton kernel per span."""

    max_summed_rate = 4.0  # At 2, frequent n-grams learn too slowly; at 32, subword models diverge.

    def __init__(
        self, corpus: Corpus, options: Word2vecOptions, ngrams: SubwordConfig | None, device: torch.device
    ) -> None:
        self.shared_negatives = get_shared_negative_count(options)
        super().__init__(corpus, options, ngrams, device)
        self._input_rows = [torch.from_numpy(part).to(device) for part in self.example_builder.inputs]

    def get_concurrency(self) -> int:
        max_programs = _PROGRAMS_PER_MULTIPROCESSOR * get_multiprocessor_count(self.device)
        return CENTRES * max(1, min(max_programs, int(self.window_count / CENTRES / _MIN_TILES)))

    def get_values_per_window(self) -> float:
        mean_bag_size = float(self.sampling.subsampled_frequencies @ np.diff(self.example_builder.inputs.starts))
        return self.shared_negatives / CENTRES + 4 * mean_bag_size

    def create_span_jobs(self, span: CorpusSpan) -> Iterator[Job]:
        yield partial(self._train_span, span)

    def _train_span(self, span: CorpusSpan) -> JobResult:
        windows, cbow = self.sample_windows(span), self.example_builder.cbow
        negatives = self.sample_negatives(-(-len(windows.words) // CENTRES), self.shared_negatives)
        bags = build_bags(windows.words, *self._input_rows) if cbow or self.ngrams else None
        tables, factors = self.device_weights.split(self.row_counts), self.row_scales.split(self.row_counts)
        rates, programs = (span.first_rate, span.last_rate), self.concurrency // CENTRES
        loss = word2vec_step(tables, factors, windows, bags, negatives, cbow, self.options.negative, *rates, programs)
        predicted = (windows.extents.any(dim=1) if cbow else windows.extents).sum()
        return JobResult(len(span.positions) / len(self.ids), loss.item(), predicted.item())
