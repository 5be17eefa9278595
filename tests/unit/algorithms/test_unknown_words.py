"""The probability that language models give to a word outside the vocabulary."""

import math
import shutil
from dataclasses import replace
from itertools import product

import numpy as np
import pytest

import firth
from firth.algorithms.language_model_input import encode_sentences
from firth.algorithms.unknown_words import UnknownWordModel
from firth_trainer.algorithms.validation_split import split_corpus
from tests.support.algorithm_store import ALGORITHM_STORE
from tests.support.text_models import train_on_text

GIBBERISH, SENTENCE = "Xqz blorf wug fnord glorp.", "We must protect our children."


def generate_text(line_count):
    """Every other line consists of words that occur once, so "unknown" is the most frequent outcome."""
    rare_words = map("".join, product("bdlmnprst", "aeiou", "bdlmnprst", "aeiou", "bdlmnprst", "aeiou"))
    lines = (" ".join(next(rare_words) for _ in range(5)) for _ in range(line_count))
    return "".join(f"{line}\n{'We must act.' if index % 40 else SENTENCE}\n" for index, line in enumerate(lines))


@pytest.mark.parametrize("blank", ["___", "<mask>"])
def test_fill_lists_dropped_symbols(tmp_path, blank):
    model = train_on_text(tmp_path, generate_text(10), algo="ngram")
    assert model.fill(f"We must € xqz {blank}.").unknown == ["xqz", "€"]


def test_spelling_probability_matches_a_worked_example():
    # The vocabulary "ab", "a" has the bigrams ^a twice, and ab, b$ and a$ once: 5 bytes follow, of 3 values.
    unigram_b = (1 + 3 / 256) / (5 + 3)
    unigram_a = unigram_end = (2 + 3 / 256) / (5 + 3)
    b_after_start = (0 + 1 * unigram_b) / (2 + 1)
    a_after_b = (0 + 1 * unigram_a) / (1 + 1)
    end_after_a = (1 + 2 * unigram_end) / (2 + 2)
    actual = UnknownWordModel(["ab", "a"], unknown_token_count=0).score_words(["ba", "é", "ba"])
    two_unseen_bytes = (3 / 256 / 8 / 3) * (3 / 256 / 8) * unigram_end
    expected = b_after_start * a_after_b * end_after_a
    assert np.exp(actual) == pytest.approx([expected, two_unseen_bytes, expected], rel=1e-9, abs=0)


def test_spelling_probabilities_sum_to_nearly_one():
    model = UnknownWordModel(["a", "b", "ab", "ba", "aab", "b"], unknown_token_count=0)
    words = ["".join(letters) for length in range(1, 12) for letters in product("ab", repeat=length)]
    assert 0.8 < np.exp(model.score_words(words)).sum() < 1


def test_an_unknown_word_gets_at_most_the_probability_of_one_occurrence(tmp_path):
    text = "aa aa aa w\naa aa aa x\naa aa ab y\naa aa ab z\n" + "".join(f"w{index}\n" for index in range(16))
    model = train_on_text(tmp_path, text, order=1, discount=1e-9)
    # The 52 outcomes are 10 aa, 2 ab, 20 unknown and 20 ends. By spelling alone, P("a" | unknown) is about 0.2.
    response = model.probability("a aa")
    expected = [20 / 52 / (20 + 1), 10 / 52, 20 / 52]
    assert [math.exp(token.log_probability) for token in response.tokens] == pytest.approx(expected, rel=1e-5)
    assert response.perplexity == pytest.approx(math.prod(expected) ** (-1 / 3), rel=1e-5)
    assert model.perplexity(["a aa"]).log_probability == pytest.approx(math.log(math.prod(expected)), rel=1e-5)


@pytest.mark.parametrize("options", [{}, {"max_vocab": 3}, {"min_count": 1}], ids=str)
def test_gibberish_is_less_likely_than_a_training_sentence(tmp_path, options):
    model = train_on_text(tmp_path, generate_text(200), **options)
    gibberish, sentence = model.probability(GIBBERISH), model.probability(SENTENCE)
    assert gibberish.log_probability < sentence.log_probability
    assert gibberish.perplexity > sentence.perplexity


@pytest.mark.parametrize("name", ["ngram", "nnlm", "elmo"])
@pytest.mark.slow
def test_stored_versions_divide_the_unknown_probability(store, name):
    shutil.copytree(ALGORITHM_STORE / name, store.root / name)
    model, text = firth.open(name), "the wug chased the duck. Blorf"
    algorithm = model.embeddings.algorithm
    outcome_scores = algorithm.score_outcomes(encode_sentences(model.embeddings, algorithm, text))
    wug, blorf = UnknownWordModel(model.words, unknown_token_count=0).score_words(["wug", "blorf"])
    actual = [token.log_probability for token in model.probability(text).tokens]
    assert actual - outcome_scores == pytest.approx([0, wug, 0, 0, 0, 0, blorf, 0], abs=1e-6)


def test_held_out_perplexity_equals_the_served_one(tmp_path, monkeypatch):
    held_out_words = []

    def record_split(corpus):
        text = split_corpus(corpus)
        held_out_words.extend(np.array([*corpus.words, *corpus.rare_words, "\n"])[text.validation])
        return replace(text, training=corpus.ids)  # The published model counts the held-out sentences too.

    monkeypatch.setattr("firth_trainer.algorithms.ngram.split_corpus", record_split)
    model = train_on_text(tmp_path, generate_text(6000))
    served = model.probability(" ".join(held_out_words))
    assert served.unknown_words > 100
    assert model.version.manifest.provenance.scores["perplexity"] == pytest.approx(served.perplexity, rel=1e-5)
