"""sgns, cbow, fasttext and glove: the algorithms that train an input table and an output table."""

import time
from functools import partial

from firth_trainer.algorithms.build_context import BuildContext, BuildResult
from firth_trainer.algorithms.model_builder import ModelBuilder
from firth_trainer.config.word_vector_options import GloveOptions, SkipGramOptions
from firth_trainer.devices import create_trainer


def build(context: BuildContext[SkipGramOptions | GloveOptions]) -> BuildResult:
    """Train the tables. Rank 0 writes them to the draft in blocks, so the result holds no vectors."""
    builder, start_time = ModelBuilder(context), time.perf_counter()
    parent_subwords = context.parent.embeddings.subwords if context.parent else None
    config = parent_subwords.config if parent_subwords else context.options.ngrams
    with create_trainer(context.corpus, context.options, context.scratch, config) as trainer:
        seconds = {"preparing": time.perf_counter() - start_time}
        if context.parent:
            context.parent.initialise_tables(trainer, context.corpus.words, context.options)
        seconds |= context.train(trainer, partial(builder.score_tables, trainer))
        method = None if context.corpus.process_group.rank else builder.write_tables(trainer)
    return BuildResult(None, method, vocabulary=(builder.words, builder.counts), subword_config=config, seconds=seconds)
