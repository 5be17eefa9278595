"""doc2vec: its training examples, its inference, and the documents that it retrieves."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import firth
from firth.algorithms.doc2vec_inference import minimize_loss
from firth_store.store import Store
from firth_trainer.config.registry import parse_options
from firth_trainer.core.examples import NO_COPIES
from firth_trainer.corpus.corpus import read_corpus
from firth_trainer.cpu.doc2vec import CpuDoc2vecTrainer
from firth_trainer.train import train
from tests.support.helpers import compute_topic_purity, make_topic_text

TEXTS = make_topic_text(600).splitlines()
VARIANTS = {"dbow": {}, "dm": {"mode": "dm"}, "dbow-words": {"train_words": True}}


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    directory = tmp_path_factory.mktemp("doc2vec")
    (directory / "a.txt").write_text("\n".join(TEXTS[:500]))
    options = {"algo": "doc2vec", "threads": 1, "sample": 0, "lr": 0.05}
    return {
        name: train([directory / "a.txt"], name, options | variant, Store(directory / "s"))
        for name, variant in VARIANTS.items()
    }


def get_topic(text):
    topics = [word[:2] for word in text.split()]
    return max(topics, key=topics.count)


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.slow
def test_training_text_finds_itself_and_new_text_finds_its_topic(models, variant):
    def find_similar(text, k):
        return [TEXTS[int(hit.id) - 1] for hit in models[variant].similar_documents(text, k).results]

    assert np.mean([find_similar(text, 1) == [text] for text in TEXTS[:100]]) >= 0.98
    hits = [get_topic(similar) == get_topic(text) for text in TEXTS[500:] for similar in find_similar(text, 5)]
    assert np.mean(hits) > 0.8


def test_word_vectors_are_served_only_if_trained(models):
    assert min(compute_topic_purity(models[variant]) for variant in ("dm", "dbow-words")) > 0.9
    with pytest.raises(firth.FirthError, match=r"no word vectors.*documents"):
        models["dbow"].neighbours("t1w1")


@pytest.mark.parametrize("variant", [{}, {"mode": "dm", "window": 1}])
@pytest.mark.parametrize("span_length", [1, 2, 3, 100])
def test_words_are_predicted_by_own_document_for_any_span_length(tmp_path, variant, span_length):
    (tmp_path / "a.txt").write_text("a b c d e\n?\nf\ng h\n")
    options = parse_options({"algo": "doc2vec", "sample": 0, "threads": 1, **variant}, token_count=8)
    corpus = read_corpus([tmp_path / "a.txt"], options, tmp_path)
    trainer, actual = CpuDoc2vecTrainer(corpus, options), set()
    for span in trainer.create_spans(0, span_length):
        examples, _ = trainer.build_document_examples(span, (NO_COPIES, NO_COPIES))
        bags = np.split(examples.bags, examples.ends[:, 0])[:-1]
        for (*context, document), targets, weights in zip(bags, examples.targets, examples.weights, strict=True):
            assert weights[weights > 0].sum() == pytest.approx(options.negative * (weights < 0).sum())
            words = "".join(corpus.words[row] for row in context)
            actual |= {f"{document - len(corpus.words)}{words}>{corpus.words[row]}" for row in targets[weights < 0]}
    expected = "0b>a 0ac>b 0bd>c 0ce>d 0d>e 2>f 3h>g 3g>h" if variant else "0>a 0>b 0>c 0>d 0>e 2>f 3>g 3>h"
    assert actual == set(expected.split())


@given(st.integers(0, 1000), st.integers(1, 40))
def test_inference_approaches_scipy_minimum(seed, word_count):
    from scipy.optimize import minimize

    generator = np.random.default_rng(seed)
    shapes = [(word_count, 6), word_count, 6]
    outputs, scores, slope = (generator.normal(size=shape).astype(np.float32) for shape in shapes)
    weights = np.full(word_count, 1 / word_count, np.float32)
    curvature = generator.uniform(0.05, 1, 6).astype(np.float32)

    def compute_loss(x):
        return weights @ np.logaddexp(0, -scores - outputs @ x) + slope @ x + curvature @ x**2 / 2

    min_loss = minimize(compute_loss, np.zeros(6)).fun
    actual_loss = compute_loss(minimize_loss(outputs, scores, weights, slope, curvature))
    assert actual_loss - min_loss <= 0.01 * (compute_loss(np.zeros(6)) - min_loss)
