"""Training ELMo, and exporting its weights, layer statistics, perplexity and static vectors."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from firth.algorithms.elmo_characters import encode_characters, to_code_points
from firth.algorithms.nnlm import compute_log_normalisers
from firth.utils.progress import log_progress
from firth_store.manifest import MethodRecord
from firth_trainer.algorithms.build_context import BuildContext, BuildResult
from firth_trainer.algorithms.validation_split import Ids, split_corpus, to_class_ids
from firth_trainer.config.language_model_options import ElmoOptions
from firth_trainer.core.tables import check_table_memory
from firth_trainer.core.training_loop import require_finite
from firth_trainer.numba_utils.constants import LINE_BREAK
from firth_trainer.pytorch.elmo import BiLstm
from firth_trainer.pytorch.language_model import Indices, LanguageModelNetwork, LanguageModelTrainer, SampledSoftmax

_SEQUENCE_LENGTH = 32  # tokens per training example, which may cross a sentence boundary
_SOFTMAX_SAMPLE_COUNT, _SOFTMAX_RATE_MULTIPLIER = 511, 20
_STATISTICS_SEQUENCE_COUNT = 256  # sequences from which each layer's mean and scale are estimated


def _get_sequences(ids: Ids, starts: Indices, length: int) -> Ids:
    """Return (length, len(starts)) ids. Indices wrap around, so a line break also precedes the first sentence."""
    return ids.take(starts + np.arange(length)[:, None], mode="wrap")


class BidirectionalNetwork(LanguageModelNetwork):
    """Predicts each sequence's tokens forwards and backwards, through one shared output layer."""

    def __init__(self, ids: Ids, word_count: int, spellings: Ids, alphabet_size: int, options: ElmoOptions) -> None:
        super().__init__()
        self._ids, self._word_count = ids, word_count
        self.body = BiLstm(spellings, alphabet_size, options)
        counts = np.bincount(to_class_ids(ids, word_count), minlength=word_count + 2)
        self.softmax = SampledSoftmax(counts, options.dim // 2, _SOFTMAX_SAMPLE_COUNT, _SOFTMAX_RATE_MULTIPLIER)

    def compute_loss(self, examples: Indices, generator: np.random.Generator) -> tuple[Tensor, int]:
        body, sequences = self.body, _get_sequences(self._ids, examples * _SEQUENCE_LENGTH, _SEQUENCE_LENGTH + 1)
        tokens, class_ids = body.encode_tokens(sequences), to_class_ids(sequences, self._word_count)
        forward = body.run_direction(body.forwards, tokens[:-1])[1]
        hidden = torch.cat([forward, body.run_direction(body.backwards, tokens[1:].flip(0))[1]])
        targets = np.concatenate([class_ids[1:], class_ids[-2::-1]]).ravel()
        return self.softmax(body.dropout(hidden).flatten(0, 1), targets, generator), len(targets)

    def score_ids(self, ids: Ids) -> NDArray[np.floating]:
        """Return each id's forward log probability. Sentences are read separately, as a served model reads them."""
        body, (weights, biases), targets = self.body, self.softmax.export_arrays(), to_class_ids(ids, self._word_count)
        sentences = np.split(np.roll(ids, 1), np.flatnonzero(ids == LINE_BREAK)[:-1] + 1)
        inputs = (body.encode_tokens(sentence[:, None]) for sentence in sentences)
        hidden = torch.cat([body.run_direction(body.forwards, tokens)[1] for tokens in inputs])[:, 0].cpu().numpy()
        logits: NDArray[np.float32] = np.vecdot(hidden, weights[targets]) + biases[targets]
        return logits - compute_log_normalisers(hidden, weights, biases)


def build(context: BuildContext[ElmoOptions]) -> BuildResult:
    """Train the network, and add its arrays to the draft."""
    options, corpus, split = context.options, context.corpus, split_corpus(context.corpus)
    word_count, ids = len(corpus.words), split.training
    # The output layer and the static vectors; then the LSTMs, with their gradients and Adam's two moments.
    check_table_memory(word_count + 64 * options.hidden * (options.hidden + options.dim) // options.dim, options.dim)
    context.draft.add_array("alphabet", alphabet := np.unique(to_code_points(corpus.words)))
    spellings = encode_characters([*corpus.words, *(corpus.rare_words or ()), ""], alphabet)
    if options.epoch_tokens and options.epoch_tokens < corpus.token_count:
        log_progress(f"Each epoch reads a random {options.epoch_tokens:,} tokens. `epoch_tokens` sets that number.")
    trainer = LanguageModelTrainer(
        lambda: BidirectionalNetwork(ids, word_count, spellings, len(alphabet), options),
        options,
        corpus.memmap,
        example_count=-(-len(ids) // _SEQUENCE_LENGTH),
        tokens_per_example=_SEQUENCE_LENGTH,
        class_count=word_count + 2,
        max_epoch_tokens=options.epoch_tokens,
    )
    context.train(trainer)
    network = trainer.network.eval()
    with torch.no_grad():
        starts = np.linspace(0, len(ids), _STATISTICS_SEQUENCE_COUNT, endpoint=False, dtype=np.int64)
        deviations, means = torch.std_mean(network.body(_get_sequences(ids, starts, _SEQUENCE_LENGTH)), dim=(0, 1))
        weights, biases = network.softmax.export_arrays()
        arrays = network.body.export_arrays() | {"output.weight": weights, "output.bias": biases}
        arrays |= {"layers.mean": means.cpu().numpy(), "layers.scale": (1 / (deviations + 1e-6)).cpu().numpy()}
        for name, array in arrays.items():
            context.draft.add_array(name, require_finite(array, options))
        scores = split.compute_scores(network.score_ids)
    method = MethodRecord(name="elmo", settings={"contexts": options.contexts, "hidden": options.hidden})
    # The output layer's rows give better neighbours than the character layer or a word's mean contextual vector.
    return BuildResult(weights[:word_count], method, scores, centre=options.centre)
