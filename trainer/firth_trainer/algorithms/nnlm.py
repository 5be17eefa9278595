"""The feed-forward language model of Bengio et al. (2003), without its optional direct connections."""

from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from firth.algorithms.nnlm import NnlmWeights, get_histories
from firth_store.manifest import MethodRecord
from firth_trainer.algorithms.build_context import BuildContext, BuildResult
from firth_trainer.algorithms.validation_split import Ids, split_corpus, to_class_ids
from firth_trainer.config.language_model_options import NnlmOptions
from firth_trainer.core.tables import check_table_memory
from firth_trainer.core.training_loop import require_finite
from firth_trainer.pytorch import language_model
from firth_trainer.pytorch.language_model import Indices, SampledSoftmax, WordTable

_INITIAL_SCALE = 0.05
_TABLE_RATE_MULTIPLIER = 30  # the word table's learning rate, as a multiple of `lr`


class FeedForwardNetwork(language_model.LanguageModelNetwork):
    """Predicts each of `ids`, which are below `class_count`, from the `order` - 1 preceding ids."""

    def __init__(self, ids: Ids, class_count: int, options: NnlmOptions) -> None:
        super().__init__()
        self._ids, self._history_length, self._end_id = ids, options.order - 1, class_count - 1
        self.table = WordTable(torch.randn(class_count, options.dim) * _INITIAL_SCALE, _TABLE_RATE_MULTIPLIER)
        self.dropout = nn.Dropout(options.dropout)
        self.layer = nn.Linear(self._history_length * options.dim, options.hidden)
        self.softmax = SampledSoftmax(np.bincount(ids, minlength=class_count), options.hidden)

    def forward(self, histories: Indices) -> Tensor:
        hidden: Tensor = self.dropout(self.layer(self.table(histories).flatten(1)).tanh())
        return hidden

    def compute_loss(self, examples: Indices, generator: np.random.Generator) -> tuple[Tensor, int]:
        hidden = self(get_histories(self._ids, examples, self._history_length, self._end_id))
        return self.softmax(hidden, self._ids[examples], generator), len(examples)

    def export_weights(self) -> NnlmWeights:
        """Return the weights, with the mean word vector folded into the biases. The outputs are unchanged."""
        table, weights, biases = (tensor.numpy(force=True) for tensor in (self.table.weight, *self.layer.parameters()))
        centre = table[:-2].mean(axis=0)
        biases = biases + weights @ np.tile(centre, self._history_length)
        return NnlmWeights(table[:-2] - centre, table[-2:] - centre, weights, biases, *self.softmax.export_arrays())


def build(context: BuildContext[NnlmOptions]) -> BuildResult:
    """Train the network, and add its arrays to the draft."""
    options, corpus, word_count = context.options, context.corpus, len(context.corpus.words)
    split, class_count = split_corpus(corpus), word_count + 2
    layer_size = (word_count + 3 * options.order * options.dim) * options.hidden
    check_table_memory(word_count + layer_size // options.dim, options.dim)
    ids = to_class_ids(split.training, word_count)
    create_network = partial(FeedForwardNetwork, ids, class_count, options)
    trainer = language_model.LanguageModelTrainer(
        create_network, options, corpus.memmap, example_count=len(ids), class_count=class_count
    )
    context.train(trainer)
    weights = trainer.network.export_weights()
    for name, array in vars(weights).items():
        if name != "vectors":
            context.draft.add_array(name, require_finite(array, options))
    scores = split.compute_scores(lambda validation: weights.score_outcomes(to_class_ids(validation, word_count)))
    settings = {"order": options.order, "contexts": options.contexts, "hidden": options.hidden}
    return BuildResult(weights.vectors, MethodRecord(name="nnlm", settings=settings), scores)
