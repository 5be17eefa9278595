"""sense2vec (Trask, Michalak & Liu 2015): skip-gram on words that the corpus reader has tagged."""

from firth.algorithms.sense2vec import WORD_TOTALS_ARRAY
from firth_trainer.algorithms.build_context import BuildContext, BuildResult
from firth_trainer.config.word_vector_options import Sense2vecOptions
from firth_trainer.devices import create_trainer


def build(context: BuildContext[Sense2vecOptions]) -> BuildResult:
    """Train skip-gram, and add each word's count over all its senses to the draft."""
    if context.corpus.word_totals is not None:
        context.draft.add_array(WORD_TOTALS_ARRAY, context.corpus.word_totals)
    with create_trainer(context.corpus, context.options, context.scratch) as trainer:
        context.train(trainer)
        return BuildResult(trainer.get_tables()["input"], centre=context.options.centre)
