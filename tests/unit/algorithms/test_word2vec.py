"""Word prediction with skip-gram and CBOW."""

import numpy as np
import pytest

from firth.errors import UnknownWordError, UnsupportedQueryError
from tests.support.text_models import (
    DRINKS,
    DRINKS_OPTIONS,
    DRINKS_TEXT,
    assert_corruption_detected,
    get_probabilities,
    subsample_counts,
    train_on_text,
)


@pytest.mark.parametrize(
    "options",
    [
        {"algo": "sgns"},
        {"algo": "sgns", "vectors": "output", "ns_exponent": 0},
        {"algo": "sgns", "loss": "hs", "centre": False},
        {"algo": "cbow"},
        {"algo": "cbow", "loss": "hs"},
        {"algo": "cbow", "min_n": 3, "buckets": 1000},
        {"algo": "fasttext", "buckets": 1000},
    ],
    ids=str,
)
def test_fill_returns_probabilities_of_subsampled_text(tmp_path, options):
    model = train_on_text(tmp_path, DRINKS_TEXT, **DRINKS_OPTIONS, **options)
    model.embeddings.algorithm.check_files()
    after_hot, before_milk = subsample_counts(tea=21, soup=6, milk=3), subsample_counts(hot=3, cold=7)
    assert get_probabilities(model.fill("hot ___", 3)) == pytest.approx(after_hot, abs=0.05)
    assert get_probabilities(model.fill("___ milk", 2)) == pytest.approx(before_milk, abs=0.06)
    no_context = model.fill("zzz ___", 1)
    assert get_probabilities(no_context) == {"hot": pytest.approx(3 / 8)}
    assert (no_context.context, no_context.unknown) == ([], ["zzz"])


def test_skip_gram_predicts_contexts(tmp_path):
    model = train_on_text(tmp_path, DRINKS_TEXT, algo="fasttext", buckets=1000, **DRINKS_OPTIONS | {"sample": 0})
    response = model.contexts("Hot", 3)
    assert (response.word, get_probabilities(response)) == ("hot", pytest.approx(DRINKS, abs=0.05))
    assert model.contexts("milky").from_subwords == ["milky"]
    assert model.fill("tea ___ milky soup").context == ["tea", "milky"]
    with pytest.raises(UnknownWordError):
        model.contexts("zzzz")
    with pytest.raises(UnsupportedQueryError, match="fill, contexts"):
        model.probability("hot tea")
    assert_corruption_detected(model, "output", lambda table: table * np.nan)


def test_continued_training_adds_new_words_to_huffman_tree(tmp_path):
    train_on_text(tmp_path, DRINKS_TEXT, algo="sgns", loss="hs", **DRINKS_OPTIONS)
    child = train_on_text(tmp_path, "hot tea\nhot cocoa\nhot cocoa\n" * 500, algo="sgns", parent="m", sample=0)
    actual = get_probabilities(child.contexts("hot"))
    assert actual == pytest.approx({"cocoa": 2 / 3, "tea": 1 / 3}, abs=0.1)  # without words of probability 0
    assert get_probabilities(child.fill("hot ___", candidates=["milk"])) == {"milk": 0}
    assert_corruption_detected(child, "tree.branches", lambda branches: np.abs(branches) + 2)


def test_contexts_omits_query_word(tmp_path):
    model = train_on_text(tmp_path, "ha ha ha ha ho\nhe hi\n" * 300, algo="sgns", **DRINKS_OPTIONS | {"sample": 0})
    actual = get_probabilities(model.contexts("ha"))
    assert next(iter(actual)) == "ho"
    assert set(actual) == {"ho", "he", "hi"}
    assert sum(actual.values()) == pytest.approx(1)
    assert sum(get_probabilities(model.fill("ha ho ___ he hi")).values()) == pytest.approx(1)


@pytest.mark.parametrize(
    "options", [{"algo": "sgns"}, {"algo": "cbow"}, {"algo": "fasttext", "buckets": 1000}], ids=str
)
def test_fill_does_not_default_to_most_frequent_word(tmp_path, options):
    # "the" is 40% of every window and is independent of the topic; each word of the topic is 7.5%.
    generator = np.random.default_rng(0)
    topics = [[f"t{topic}w{index}" for index in range(8)] for topic in range(20)]
    lines = (generator.choice(["the", *topics[index % 20]], 10, p=[0.4, *[0.075] * 8]) for index in range(4000))
    model = train_on_text(tmp_path, "\n".join(map(" ".join, lines)), dim=24, epochs=5, sample=1e-3, **options)
    for topic in topics:
        assert model.fill(f"{topic[0]} {topic[1]} ___ {topic[2]}").results[0].word in topic[3:]


def test_skip_gram_fill_is_naive_bayes(tmp_path):
    options = DRINKS_OPTIONS | {"window": 2, "sample": 0, "epochs": 1}
    model = train_on_text(tmp_path, DRINKS_TEXT, algo="sgns", **options)
    # Without subsampling the prior is the counts. `contexts` gives P(word | token), up to a constant factor.
    prior = {"tea": 22, "soup": 8, "milk": 10}
    given_hot, given_cold = (get_probabilities(model.contexts(word)) for word in ("hot", "cold"))
    expected = {
        word: count * given_hot[word] / count * (given_cold[word] / count) ** 0.5 for word, count in prior.items()
    }
    actual = get_probabilities(model.fill("cold zzz hot ___", candidates=list(prior)))
    for word in prior:
        assert actual[word] / actual["tea"] == pytest.approx(expected[word] / expected["tea"], rel=1e-4)
