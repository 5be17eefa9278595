"""Word lookup, neighbours and analogies."""

import numpy as np
import pytest
from gensim.models import KeyedVectors
from hypothesis import given
from hypothesis import strategies as st

import firth
from firth_store.vocabulary import Vocabulary, make_vocabulary_arrays
from tests.support.helpers import assert_hits, find_nearest_with_numpy


def test_queries_match_known_values(royal_model):
    assert royal_model.similarity("king", "queen").score == pytest.approx(-7 / 25)
    assert royal_model.vector("king").vector == [3, 4, 0]
    assert_hits(royal_model.neighbours("king", 2).model_dump()["results"], [("man", 0.8), ("new_york", 0.6)])
    # king - man + woman = (0.6, -1.2, 0)
    analogy = royal_model.analogy("man", "king", "woman", k=1)
    assert_hits(analogy.model_dump()["results"], [("queen", 1.32 / 1.8**0.5)])
    assert len(royal_model.neighbours("king", k=10**9).results) == len(royal_model) - 1


def test_unrestricted_analogy_result_may_be_input_word(royal_model):
    analogy = royal_model.analogy("man", "man", "apple", k=1)
    assert (analogy.unrestricted.word, analogy.results[0].word) == ("apple", "Apple")


@pytest.mark.parametrize(
    ("word", "entry"),
    [("Apple", "Apple"), ("apple", "apple"), ("APPLE", "apple"), (" New  York ", "new_york"), ("km/h", "km/h")],
)
def test_lookup_prefers_exact_entry_and_reports_other_spellings(royal_model, word, entry):
    response = royal_model.vector(word)
    assert (response.word, response.spellings) == (entry, {} if word == entry else {word: entry})


@pytest.mark.parametrize(
    ("word", "suggestions"),
    [("Qeuen", ["queen"]), ("aple", ["apple", "Apple"]), ("king-queen", ["king", "queen"]), ("zzz", []), (" ", [])],
)
def test_unknown_word_error_has_suggestions(royal_model, word, suggestions):
    with pytest.raises(firth.UnknownWordError) as caught:
        royal_model.neighbours(word)
    assert (caught.value.word, caught.value.suggestions) == (word, suggestions)


@pytest.mark.parametrize(
    "query",
    [
        {},
        {"word": "king", "k": 0},
        {"word": "king", "vector": [1, 0, 0]},
        {"word": 7},
        {"word": "caf\udce9"},
        {"word": "king", "k": 2.5},
        {"vector": [1, 0]},
        {"vector": [0, 0, 0]},
        {"vector": [np.nan, 0, 1]},
        {"vector": "abc"},
        {"positive": ["man", "woman"]},
        {"positive": "king"},
    ],
)
def test_invalid_neighbours_arguments_raise_input_error(royal_model, query):
    with pytest.raises(firth.InputError):
        royal_model.neighbours(**query)


@pytest.mark.parametrize("scale", [1e-320, 1e-30, 1, 1e300])
def test_neighbours_are_invariant_to_query_scale(royal_model, scale):
    assert_hits(royal_model.neighbours(vector=[0, 0, scale], k=1).model_dump()["results"], [("apple", 1)])


def test_zero_vector_is_never_returned_as_neighbour():
    model = firth.publish("m", ["<pad>", "up", "down"], [[0], [1], [-1]])
    assert [hit.word for hit in model.neighbours("up", 1).results] == ["down"]
    with pytest.raises(firth.InputError, match="'<pad>' is all zeros"):
        model.neighbours("<pad>")


def test_differences_below_float16_precision_are_ranked_exactly():
    generator = np.random.default_rng(0)
    vectors = (generator.normal(size=30) + 2e-4 * generator.normal(size=(3000, 30))).astype(np.float32)
    model, query = firth.publish("m", [f"w{row}" for row in range(3000)], vectors), generator.normal(size=30)
    assert_hits(
        model.neighbours(vector=query).model_dump()["results"], find_nearest_with_numpy(model.words, vectors, query, 10)
    )


def test_queries_match_gensim(noise_model):
    oracle = KeyedVectors(noise_model.dim)
    oracle.add_vectors(noise_model.words, noise_model.vectors)
    assert noise_model.similarity("w1", "w2").score == pytest.approx(oracle.similarity("w1", "w2"), abs=1e-6)
    for response, expected in [
        (noise_model.neighbours("w5"), oracle.most_similar("w5")),
        (noise_model.analogy("w1", "w900", "w3"), oracle.most_similar(["w900", "w3"], ["w1"])),
        (
            noise_model.neighbors(positive=["w4", "w8"], negative=["w7", "w9"]),
            oracle.most_similar(["w4", "w8"], ["w7", "w9"]),
        ),
        (noise_model.neighbours(vector=np.arange(24)), oracle.similar_by_vector(np.arange(24.0))),
    ]:
        assert_hits(response.model_dump()["results"], expected)


@given(st.lists(st.text(min_size=1), min_size=1, unique=True), st.text())
def test_vocabulary_finds_only_stored_words(words, other):
    vocabulary = Vocabulary(
        *(array.data for array in make_vocabulary_arrays([word.encode() for word in words]).values())
    )
    assert [vocabulary.find_row(word) for word in words] == list(range(len(words)))
    assert vocabulary.get_first_words(len(words) + 1) == words
    assert (vocabulary.find_row(other) is None) == (other not in words)
