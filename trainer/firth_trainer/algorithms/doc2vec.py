"""doc2vec: the document vectors, and the arrays with which a new text's vector is inferred."""

import numpy as np

from firth.algorithms.doc2vec import INFERENCE_ROWS
from firth.algorithms.doc2vec_inference import Doc2vecInference
from firth_store.manifest import MethodRecord
from firth_store.matrix import DenseMatrix, make_block_slices
from firth_trainer.algorithms.build_context import BuildContext, BuildResult
from firth_trainer.config.document_options import Doc2vecOptions
from firth_trainer.core.examples import NO_COPIES, Floats
from firth_trainer.core.training_loop import require_finite
from firth_trainer.core.word2vec import CorpusSpan
from firth_trainer.cpu.doc2vec import CpuDoc2vecTrainer

_HIDDEN_SAMPLE_COUNT, _SAMPLE_SPAN_LENGTH = 192, 48
# A stronger prior would match the trained vectors more closely, but gives worse results for short queries.
_PRIOR_STRENGTH, _PRIOR_PER_DECAY = 0.5, 0.4


def build(context: BuildContext[Doc2vecOptions]) -> BuildResult:
    """Train the tables, and add the document vectors and the inference arrays to the draft."""
    options, draft = context.options, context.draft
    context.train(trainer := CpuDoc2vecTrainer(context.corpus, options))
    for rows in make_block_slices(*trainer.weights.shape):
        require_finite(trainer.weights[rows], options)
    inference, tables = _build_inference(trainer, options), trainer.get_tables()
    draft.add_matrix("output", DenseMatrix(inference.outputs).iterate_blocks())
    draft.add_array("keep", inference.keep)
    draft.add_array("inference", np.array([getattr(inference, name) for name in INFERENCE_ROWS]))
    documents = tables["documents"]
    # The mean vector encodes only word frequency, so subtract it.
    np.subtract(documents, inference.mean, out=documents, where=documents.any(axis=1, keepdims=True))
    assert context.corpus.documents is not None
    settings = context.corpus.documents.write_dense(draft, documents)
    method = MethodRecord(name="doc2vec", settings=settings | {"prior": inference.prior, "window": inference.window})
    return BuildResult(tables["input"] if options.has_word_vectors else None, method, centre=options.centre)


def _build_inference(trainer: CpuDoc2vecTrainer, options: Doc2vecOptions) -> Doc2vecInference:
    """Approximate the loss of the negative samples by a quadratic.

    All tables are rotated in place so that its Hessian is diagonal. The rotation changes no dot product.
    """
    tables, hidden, noise = trainer.get_tables(), _sample_hidden(trainer), options.negative * trainer.sampling.noise
    outputs, documents = tables["output"], tables["documents"]
    gradient, hessian = np.zeros(options.dim), np.zeros((options.dim, options.dim))
    for block in make_block_slices(len(outputs), len(hidden)):
        rows = outputs[block]
        sigmoids = 0.5 + 0.5 * np.tanh(0.5 * (rows @ hidden.T))
        gradient += (noise[block] * sigmoids.mean(axis=1)) @ rows
        hessian += (rows.T * (noise[block] * (sigmoids - sigmoids * sigmoids).mean(axis=1)).astype(np.float32)) @ rows
    eigenvalues, rotation = (array.astype(np.float32) for array in np.linalg.eigh(hessian))
    for table in (tables["input"], outputs, documents):
        for block in make_block_slices(*table.shape):
            table[block] = table[block] @ rotation
    window = options.window if options.mode == "dm" else 0
    mean = (documents.sum(axis=0, dtype=np.float64) / np.count_nonzero(documents.any(axis=1))).astype(np.float32)
    prior = _PRIOR_STRENGTH / (options.epochs * options.lr) + _PRIOR_PER_DECAY * options.decay
    prior *= window + 2 if window else 1
    quadratic = hidden.mean(axis=0) @ rotation, (gradient @ rotation).astype(np.float32), eigenvalues.clip(0)
    return Doc2vecInference(outputs, trainer.sampling.keep_probabilities, *quadratic, mean, prior, window)


def _sample_hidden(trainer: CpuDoc2vecTrainer) -> Floats:
    """Return the hidden vectors of examples at random corpus positions."""
    vectors, generator = list[Floats](), np.random.default_rng([trainer.options.seed, 4])
    while len(vectors) < _HIDDEN_SAMPLE_COUNT:
        start = int(generator.integers(len(trainer.ids)))
        positions = range(start, min(start + _SAMPLE_SPAN_LENGTH, len(trainer.ids)))
        span = CorpusSpan(positions, 0, 0, int(generator.integers(2**62)), is_last=False)
        examples, _ = trainer.build_document_examples(span, (NO_COPIES, NO_COPIES))
        if len(examples.ends):
            vectors.append(trainer.inputs[examples.bags[: examples.ends[0, 0]], : trainer.options.dim].mean(axis=0))
    return np.array(vectors)
