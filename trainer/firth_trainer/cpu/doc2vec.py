"""Paragraph vectors (Le & Mikolov 2014), trained with the word2vec kernel and one extra input row per document.

In PV-DBOW, the document's row alone predicts each of its words. In PV-DM, it is added to CBOW's bag of context rows.
"""

import numpy as np

from firth_trainer.config.document_options import Doc2vecOptions
from firth_trainer.core.examples import ExampleBatch, Floats, Ints, RowCopies, redirect_row, sample_negative
from firth_trainer.core.tables import Tables
from firth_trainer.core.word2vec import CorpusSpan
from firth_trainer.corpus.corpus import Corpus
from firth_trainer.cpu.word2vec import CpuWord2vecTrainer
from firth_trainer.numba_utils.constants import LINE_BREAK
from firth_trainer.numba_utils.jit import kernel
from firth_trainer.numba_utils.simd import LANES
from firth_trainer.numba_utils.windows import sample_windows

_DBOW_WORDS_PER_EXAMPLE = 2  # predicted words that share one set of negatives


class CpuDoc2vecTrainer(CpuWord2vecTrainer):
    """doc2vec trainer. Each line of the corpus is one document, and `documents` holds their vectors."""

    options: Doc2vecOptions

    def __init__(self, corpus: Corpus, options: Doc2vecOptions) -> None:
        self._line_ends = np.flatnonzero(corpus.ids == LINE_BREAK)
        super().__init__(corpus, options.model_copy(update={"window": options.window or 1}), None)
        self._first_document = len(self.inputs) - len(self._line_ends)
        self.documents = self.inputs[self._first_document :]
        self.documents[:] = 0  # A short document gets too few updates to overwrite a random initialisation.

    def get_extra_row_counts(self) -> tuple[int, int]:
        inputs, outputs = super().get_extra_row_counts()
        return inputs + len(self._line_ends), outputs

    def get_tables(self) -> Tables:
        return super().get_tables() | {"documents": self.documents[:, : self.options.dim]}

    def apply_decay(self, factor: float) -> None:
        super().apply_decay(factor)
        self.documents *= factor

    def train_span(self, span: CorpusSpan, copies: tuple[RowCopies, RowCopies]) -> tuple[float, int]:
        if self.options.train_words:
            super().train_span(span, copies)
        return self.train_examples(span, *self.build_document_examples(span, copies))

    def build_document_examples(
        self, span: CorpusSpan, copies: tuple[RowCopies, RowCopies]
    ) -> tuple[ExampleBatch, int]:
        """Return the span's PV-DM or PV-DBOW examples, and the number of predicted words."""
        options, dm = self.options, self.options.mode == "dm"
        keep, window = self.sampling.keep_probabilities, options.window if dm else 0
        words, extents = sample_windows(self.ids, span.positions, keep, window, span.seed + 3)
        predicted = 1 if dm else _DBOW_WORDS_PER_EXAMPLE
        # Allocate the upper bound: pages that are never written use no memory.
        ends, bags = np.empty((len(words), 2), np.int32), np.empty(len(words) + int(extents.sum()), np.int32)
        targets = np.empty((len(words), -(-(predicted + options.negative) // LANES) * LANES), np.int32)
        weights = np.empty(targets.shape, np.float32)
        row = self._first_document + int(self._line_ends.searchsorted(span.positions.start))
        starts_document = bool(self.ids[span.positions.start - 1] == LINE_BREAK)  # ids[-1] is a line break too.
        sampler = options.negative, self.sampling.alias, span.seed + 5
        count, pairs = _fill_examples(
            words, extents, dm, predicted, row, starts_document, *sampler, *copies, ends, bags, targets, weights
        )
        tiled = targets[:count].reshape(-1, LANES), weights[:count].reshape(-1, LANES)
        return ExampleBatch(ends[:count], bags[: ends[count - 1, 0] if count else 0], *tiled), pairs


@kernel
def _fill_examples(
    words: Ints,
    extents: Ints,
    dm: bool,
    max_predicted: int,  # predicted words per example
    document: int,  # the input row of the document that contains words[0]
    starts_document: bool,  # whether words[0] is the first word of that document
    negative: int,
    alias: Ints,
    seed: int,
    input_copies: RowCopies,
    output_copies: RowCopies,
    ends: Ints,  # this and the following arrays are outputs
    bags: Ints,
    targets: Ints,  # (examples, slots)
    weights: Floats,
) -> tuple[int, int]:
    count = pairs = size = index = 0
    slots = targets.shape[1]
    while index < len(words):
        if words[index] == LINE_BREAK:
            document, index = document + 1, index + 1
            continue
        if dm:
            left, right = extents[index, 0], extents[index, 1]
            is_first = words[index - 1] == LINE_BREAK if index else starts_document
            is_only_word = is_first and (index + 1 == len(words) or words[index + 1] == LINE_BREAK)
            if left + right == 0 and not is_only_word:  # This token is outside the span, and is only context.
                index += 1
                continue
            for offset in range(left + right):
                word = words[np.uintp(index - left + offset + (offset >= left))]
                bags[np.uintp(size)] = redirect_row(word, input_copies)
                size += 1
        bags[np.uintp(size)] = document
        size, predicted = size + 1, 0
        rows, terms = targets[np.uintp(count)], weights[np.uintp(count)]
        while predicted < max_predicted and index < len(words) and words[index] != LINE_BREAK:
            rows[predicted], terms[predicted] = redirect_row(words[index], output_copies), -1
            predicted, index = predicted + 1, index + 1
        weight = np.float32(predicted * negative) / np.float32(slots - predicted)
        for slot in range(predicted, slots):
            rows[np.uintp(slot)] = redirect_row(sample_negative(alias, seed, count * slots + slot), output_copies)
            terms[np.uintp(slot)] = weight
        ends[count, 0], ends[count, 1] = size, (count + 1) * slots // LANES
        count, pairs = count + 1, pairs + predicted
    return count, pairs
