"""N-gram models, and the queries that all language models share."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from firth.algorithms.language_model_input import parse_blank
from firth.algorithms.ngram import _search_keys
from firth.errors import InputError, UnknownTextError, UnknownWordError, UnsupportedQueryError
from firth_trainer.algorithms import ngram
from firth_trainer.algorithms.ngram import estimate_kneser_ney
from tests.support.helpers import make_topic_text
from tests.support.text_models import LATE_TEXT, assert_corruption_detected, train_on_text
from tests.support.text_models import trigram_model as trigram_model

OUTCOME_COUNT, END_ID = 6, 5
SENTENCE_LISTS = st.lists(st.lists(st.integers(0, 4), min_size=1, max_size=6), min_size=1, max_size=25)
ID_LISTS = st.lists(st.integers(0, 4), max_size=4)
DISCOUNTS = st.sampled_from([None, 0.1, 1])


def concatenate_sentences(sentences):
    return np.array([word for sentence in sentences for word in (*sentence, END_ID)], np.int32)


@given(SENTENCE_LISTS, st.integers(1, 5), DISCOUNTS, ID_LISTS)
def test_every_distribution_sums_to_one(text, order, discount, context):
    trie = estimate_kneser_ney(concatenate_sentences(text), OUTCOME_COUNT, order, discount)
    scores = [trie.score_outcomes(np.array([*context, word, END_ID]))[-2] for word in range(OUTCOME_COUNT)]
    assert np.exp(scores).sum() == pytest.approx(1, abs=1e-5)
    assert np.isfinite(scores).all()


@given(SENTENCE_LISTS, st.integers(1, 5), ID_LISTS, ID_LISTS, st.booleans())
def test_window_scores_match_full_sentence_scores(text, order, left, right, ends_sentence):
    trie = estimate_kneser_ney(concatenate_sentences(text), OUTCOME_COUNT, order)
    right = [*right, END_ID] if ends_sentence else right
    expected = [
        trie.score_outcomes(np.array([*left, word, *right, END_ID]))[len(left) : -1].sum() for word in range(END_ID)
    ]
    assert trie.score_window([END_ID, *left], right)[:END_ID] == pytest.approx(expected, abs=1e-4)


@given(st.sets(st.integers(0, 199), min_size=1))
def test_vectorized_search_finds_exactly_the_stored_keys(stored):
    keys = np.array(sorted(stored))
    assert np.flatnonzero(keys[_search_keys(keys, np.arange(200))] == np.arange(200)).tolist() == sorted(stored)


@pytest.mark.parametrize("order", [2, 3, 4])
def test_kneser_ney_matches_nltk(order, monkeypatch):
    from nltk.lm import KneserNeyInterpolated
    from nltk.util import everygrams

    monkeypatch.setattr(ngram, "_MIN_PARTITION_SIZE", 50)  # Sort the n-grams in several partitions.
    generator = np.random.default_rng(order)
    text = [generator.choice(5, length, p=[0.5, 0.25, 0.15, 0.07, 0.03]).tolist() for length in range(1, 26)]
    padded = [["<s>", *map(str, sentence), "</s>"] for sentence in text]
    reference = KneserNeyInterpolated(order, discount=0.4)
    vocabulary = [word for sentence in padded for word in sentence]
    reference.fit([everygrams(sentence, max_len=order) for sentence in padded], vocabulary)

    test_sentence = generator.integers(5, size=40).tolist()
    tokens = ["<s>", *map(str, test_sentence), "</s>"]
    # NLTK cannot score a history that the start of the sentence truncates.
    expected = [
        reference.score(tokens[index], tuple(tokens[index - order + 1 : index]))
        for index in range(order - 1, len(tokens))
    ]
    trie = estimate_kneser_ney(concatenate_sentences(text), OUTCOME_COUNT, order, 0.4, threads=2)
    actual = trie.score_outcomes(concatenate_sentences([test_sentence]))
    assert np.exp(actual[order - 2 :]) == pytest.approx(expected, rel=1e-5)


def test_discounts_match_chen_and_goodman():
    # Four words occur once, two twice and one three times; one word and the end occur four times or more.
    ids = np.repeat(np.arange(9, dtype=np.int32), [1, 1, 1, 1, 2, 2, 3, 4, 5])
    d1, d2, d3 = 0.5, 1.25, 1  # the discounts of counts 1, 2, and 3 or more
    redistributed = (4 * d1 + 2 * d2 + 3 * d3) / 9
    expected = np.array([1 - d1, 2 - d2, 3 - d3, 5 - d3]) + redistributed
    assert np.exp(estimate_kneser_ney(ids, 9, 1).levels[0].logs[[0, 4, 6, 8]]) == pytest.approx(expected / 20)


def test_bigram_fill_ranks_by_count_ratio(tmp_path):
    model = train_on_text(tmp_path, LATE_TEXT, order=2, discount=1e-9)
    response = model.fill("late for ___", candidates=["class", "lunch"])
    assert [prediction.word for prediction in response.results] == ["lunch", "class"]
    assert [prediction.probability for prediction in response.results] == pytest.approx([8 / 10, 2 / 10])
    assert response.context == ["for"]
    first, second = (model.probability(f"late for {word}").tokens[2] for word in ("lunch", "class"))
    assert math.exp(first.log_probability - second.log_probability) == pytest.approx(4)


def test_unigram_fill_uses_no_context(tmp_path):
    model = train_on_text(tmp_path, LATE_TEXT, order=1)
    response = model.fill("late for ___ today.")
    assert response.context == []
    assert response.results == model.fill("___").results


def test_fill_uses_both_sides_of_blank(trigram_model):
    assert trigram_model.fill("___ for class").results[0].word == "late"
    response = trigram_model.fill("Yes, we ___ for lunch today", k=1000, candidates=None)
    assert (response.results[0].word, response.context) == ("wait", ["yes", "we", "for", "lunch"])
    assert response.unknown == ["yes", "today"]
    assert len(response.results) == len(trigram_model)
    assert sum(prediction.probability for prediction in response.results) == pytest.approx(1)


@pytest.mark.parametrize(
    ("text", "left", "right", "ends_sentence"),
    [
        ("late for ___", "late for", "", False),
        ("Late for __.", "late for", "", True),
        ("late for [MASK]!”", "late for", "", True),
        ("late for ______ ...", "late for", "", False),
        ("late for___, Zed", "late for", "zed", False),
        ("(<mask>) is __init__", "", "is init", False),
        ("He left. ___ is late. So it goes", "", "is late", True),
        ("he left. she is ___. so it goes", "she is", "", True),
        ("Ask Mr. ___ now\r\n", "ask mr", "now", False),
        ("Most of the U.S. ___ is", "most of the u s", "is", False),
        ("She is late. ___ is", "", "is", False),
        ("A title\r\nThe ___\r\nMore", "the", "", True),
        ("我是＿＿。", "我是", "", True),
    ],
)
def test_parse_blank_accepts_common_variants(trigram_model, text, left, right, ends_sentence):
    blank = parse_blank(trigram_model.embeddings, trigram_model.embeddings.algorithm, text)
    assert (blank.left.tokens, blank.right.tokens, blank.ends_sentence) == (left.split(), right.split(), ends_sentence)


def test_query_is_split_like_training_text(tmp_path, trigram_model):
    text = "She is late. We wait\nfor lunch."
    response = trigram_model.probability(text)
    assert " ".join(token.token for token in response.tokens) == "she is late </s> we wait </s> for lunch </s>"
    assert response.log_probability == pytest.approx(sum(token.log_probability for token in response.tokens))
    assert response.perplexity == pytest.approx(math.exp(-response.log_probability / 10))
    assert train_on_text(tmp_path, LATE_TEXT, contexts="line").probability(text).sentences == 2
    document_model = train_on_text(tmp_path, LATE_TEXT, contexts="document")
    assert (document_model.probability(text).sentences, document_model.perplexity([text, text]).sentences) == (1, 2)


def test_unknown_words_are_flagged_and_counted(trigram_model):
    response = trigram_model.probability("class is over")
    assert ([token.known for token in response.tokens], response.unknown_share) == ([True, True, False, True], 1 / 3)


def test_invalid_queries_are_rejected(trigram_model, royal_model):
    for text, phrase in (("late for", "no blanks"), ("___ for [MASK]", "2 blanks"), ("the ___’s end", "attached")):
        with pytest.raises(InputError, match=phrase):
            trigram_model.fill(text)
    with pytest.raises(UnknownWordError, match="lunch"):
        trigram_model.fill("for ___", candidates=["lunhc"])
    assert trigram_model.fill("for ___", candidates=["Lunch", "lunch", "tea"]).unknown == ["tea"]
    for query in (lambda: trigram_model.probability("?!"), lambda: trigram_model.perplexity(["", "?!"])):
        with pytest.raises(UnknownTextError, match="no token"):
            query()
    with pytest.raises(InputError, match="lines of text"):
        trigram_model.perplexity("test.txt")
    for query in (
        lambda: trigram_model.neighbours("late"),
        lambda: trigram_model.contexts("late"),
        lambda: royal_model.fill("___ king"),
    ):
        with pytest.raises(UnsupportedQueryError, match="It supports"):
            query()


def test_tiny_corpus_gives_valid_model(tmp_path):
    model = train_on_text(tmp_path, "yes\nno\n", min_count=1, order=6)
    model.embeddings.algorithm.check_files()
    assert model.version.manifest.provenance.scores == {}
    assert math.isfinite(model.probability("yes no maybe no no no no").perplexity)
    assert [prediction.probability for prediction in model.fill("no ___ yes").results] == pytest.approx(
        [0.5, 0.5], abs=0.2
    )


def test_score_is_held_out_but_model_counts_all_text(tmp_path):
    text = make_topic_text(5000)
    model = train_on_text(tmp_path, text)
    held_out = model.version.manifest.provenance.scores["perplexity"]
    assert held_out == pytest.approx(model.perplexity(make_topic_text(300, seed=1).split("\n")).perplexity, rel=0.15)
    lines = [line.split() for line in text.splitlines()]
    trigrams = {trigram for line in lines for trigram in zip(["<s>", *line], line, [*line[1:], "</s>"], strict=False)}
    assert len(model.version.load_array("3-grams.keys")) == len(trigrams)


@pytest.mark.parametrize(
    ("name", "corrupt"),
    [
        ("2-grams.keys", lambda keys: keys[::-1]),
        ("3-grams.keys", lambda keys: keys + 10**6),
        ("1-grams.keys", lambda keys: keys + 1),
        ("3-grams.logs", lambda logs: logs * np.inf),
        ("2-grams.backoffs", lambda backoffs: backoffs[1:]),
    ],
)
def test_corrupt_arrays_are_detected(trigram_model, name, corrupt):
    assert_corruption_detected(trigram_model, name, corrupt)
