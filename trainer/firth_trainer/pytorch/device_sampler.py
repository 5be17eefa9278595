"""The base class of the PyTorch and Triton trainers that sample windows and negatives on the device."""

from abc import abstractmethod

import numpy as np
import torch
from torch import Tensor

from firth_store.manifest import SubwordConfig
from firth_trainer.config.word_vector_options import Word2vecOptions
from firth_trainer.core.base_trainer import MIN_DECAY_STEP
from firth_trainer.core.word2vec import CorpusSpan, Word2vecTrainer
from firth_trainer.corpus.corpus import Corpus
from firth_trainer.pytorch.damping import MAX_SUMMED_RATE, compute_damping
from firth_trainer.pytorch.device_tables import DeviceTablesMixin
from firth_trainer.pytorch.windows import WindowBatch, sample_negatives, sample_windows

_MAX_VALUES_PER_SPAN = 1 << 27
_MAX_SPAN_MULTIPLE = 1024  # of a CPU thread's span length, which is shorter for expensive settings
_MAX_IDS_FRACTION = 0.25  # of the device memory that is free after the tables are allocated


class DeviceSamplingTrainer(DeviceTablesMixin, Word2vecTrainer):
    """Samples each span's examples on `device`, and damps the learning rate of frequently updated rows."""

    max_summed_rate = MAX_SUMMED_RATE

    def __init__(
        self, corpus: Corpus, options: Word2vecOptions, ngrams: SubwordConfig | None, device: torch.device
    ) -> None:
        super().__init__(corpus, options, ngrams)
        self.device, self.device_weights = device, torch.from_numpy(self.weights).to(device)
        self.span_length, self.concurrency = self._choose_span_length(), self.get_concurrency()
        self._damping = self._compute_row_damping()
        self.row_scales = self._damping.clone()  # the learning rate multiplier of each row

        # Other accelerators lack some integer operations, so their examples are sampled on the CPU.
        self.generator = torch.Generator(device if device.type == "cuda" else "cpu")
        self._keep = torch.from_numpy(self.sampling.keep_probabilities).to(self.generator.device)
        self._alias = torch.from_numpy(self.sampling.alias).to(self.generator.device)
        fits = device.type == "cuda" and self.ids.nbytes <= _MAX_IDS_FRACTION * torch.cuda.mem_get_info(device)[0]
        self._ids = torch.from_numpy(self.ids).to(device if fits else "cpu")  # Otherwise each span is copied in turn.

    @abstractmethod
    def get_concurrency(self) -> int:
        """Return the number of windows that are updated from the same stale weights."""

    @abstractmethod
    def get_values_per_window(self) -> float:
        """Return the memory needed to sample one window, as a number of 4-byte values."""

    def commit_tables(self) -> None:
        super().commit_tables()
        inputs = slice(self.row_counts[0])
        self.row_scales[inputs] = self._damping[inputs] * torch.from_numpy(self.rate_scales).to(self.device)

    def get_decay_multiplier(self, factor: float) -> Tensor:
        """Slow each row's decay by its damping factor, so that damping does not change its equilibrium norm."""
        return (factor**self._damping)[:, None]

    def sample_windows(self, span: CorpusSpan) -> WindowBatch:
        """Seed `generator` from the span, and sample the span's windows."""
        margin = 16 * self.options.window  # enough context at the boundaries even if subsampling drops most of it
        start = max(0, span.positions.start - margin)
        ids = self._ids[start : span.positions.stop + margin].to(self.generator.device)
        centres = range(span.positions.start - start, span.positions.stop - start)
        self.generator.manual_seed(span.seed)
        windows = sample_windows(ids, centres, self._keep, self.options.window, self.generator)
        return WindowBatch(*(part.to(self.device) for part in windows))

    def sample_negatives(self, *shape: int) -> Tensor:
        """Sample negative word ids with the given shape."""
        return sample_negatives(self._alias, shape, self.generator).to(self.device)

    def _choose_span_length(self) -> int:
        options, tokens = self.options, len(self.ids)
        max_length = min(_MAX_VALUES_PER_SPAN / self.get_values_per_window(), _MAX_SPAN_MULTIPLE * self.span_length)
        if options.decay:  # Weight decay is applied only between spans.
            max_length = min(max_length, max(tokens * MIN_DECAY_STEP / (options.lr * options.decay), self.span_length))
        return -(-tokens // -(-tokens // max(1, int(max_length))))  # Give all spans the same length.

    def _compute_row_damping(self) -> Tensor:
        options, builder, sampling = self.options, self.example_builder, self.sampling
        pairs = options.window + 1  # the mean number of pairs per window
        inputs = pairs * (1 + options.negative) * self.estimate_row_updates(builder.inputs) / self.window_count
        outputs = (1 if builder.cbow else pairs) * (sampling.subsampled_frequencies + options.negative * sampling.noise)
        collisions = self.concurrency * np.concatenate([inputs, outputs])
        return compute_damping(collisions, self.max_summed_rate / options.lr, self.device)
