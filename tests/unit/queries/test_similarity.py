"""Search filters, text vectors, similarities, vocabulary pages and batches."""

from itertools import product

import numpy as np
import pytest
from gensim.models import KeyedVectors

import firth
from tests.support.helpers import assert_hits


@pytest.fixture
def oracle(noise_model):
    vectors = KeyedVectors(noise_model.dim)
    vectors.add_vectors(noise_model.words, noise_model.vectors)
    return vectors


def get_result_words(response):
    return [hit.word for hit in response.results]


def test_searches_match_gensim(noise_model, oracle):
    mean = oracle.get_mean_vector(["w1", "w700", "w700"], pre_normalize=False)
    for response, expected in [
        (noise_model.neighbours("w5", most_frequent=300), oracle.most_similar("w5", restrict_vocab=300)),
        (
            noise_model.neighbours(positive={"w4": 2, "w8": 0.5}, negative=["w7"]),
            oracle.most_similar([("w4", 2), ("w8", 0.5)], ["w7"]),
        ),
        (
            noise_model.neighbours(positive=[("w4", 2), "w8"], negative=[("w7", 3)]),
            oracle.most_similar([("w4", 2), "w8", ("w7", -3)]),
        ),
        (noise_model.analogy("w1", "w900", "w3", method="3cosmul"), oracle.most_similar_cosmul(["w900", "w3"], ["w1"])),
        (
            noise_model.neighbours(text="w1, w700; W700!", weighting="mean"),
            [hit for hit in oracle.similar_by_vector(mean, 12) if hit[0] not in {"w1", "w700"}][:10],
        ),
    ]:
        assert_hits(response.model_dump()["results"], expected)


def test_comparisons_match_gensim(noise_model, oracle):
    first, second = ["w1", "w2", "w2", "w1500"], ["w7", "w2", "w900"]
    texts, words = (" ".join(first), " ".join(second)), ["w3", "w30", "w300", "w1300", "w9"]
    assert noise_model.text_vector(texts[0], "mean").vector == pytest.approx(
        oracle.get_mean_vector(first, pre_normalize=False), abs=1e-5
    )
    assert noise_model.text_similarity(*texts, "mean").score == pytest.approx(
        oracle.n_similarity(first, second), abs=1e-6
    )
    assert noise_model.distance(*texts).distance == pytest.approx(oracle.wmdistance(first, second), abs=1e-6)
    assert noise_model.odd_one_out(words).word == oracle.doesnt_match(words)
    assert_hits(
        noise_model.odd_one_out(words).model_dump()["results"],
        [item[::-1] for item in oracle.rank_by_centrality(words)][::-1],
    )
    ranking = noise_model.rank("w0", words).results
    assert ranking[0].candidate == oracle.most_similar_to_given("w0", words)
    assert [item.score for item in ranking] == pytest.approx(1 - np.sort(oracle.distances("w0", words)), abs=1e-6)
    expected = [[oracle.similarity(row, column) for column in second] for row in words]
    assert noise_model.matrix(words, second).scores == pytest.approx(np.array(expected), abs=1e-6)


def test_dot_metric_uses_vector_norms(royal_model):
    assert_hits(
        royal_model.neighbours("new_york", 3, metric="dot").model_dump()["results"],
        [("king", 3), ("queen", 3), ("Apple", 1)],
    )
    assert royal_model.neighbours(positive={"man": 2}, negative=["km/h"], k=1, metric="dot").results[0].score == 11


def test_search_filters(royal_model):
    assert get_result_words(royal_model.neighbours("king", min_score=0.6)) == ["man", "new_york"]
    assert get_result_words(royal_model.neighbours("king", 2, exclude=["MAN"])) == ["new_york", "Apple"]
    allowed = royal_model.neighbours("king", allow=["woman", "queen", "king", "unicorn"])
    assert (get_result_words(allowed), allowed.unknown) == (["queen", "woman"], ["unicorn"])
    assert royal_model.analogy("man", "king", "woman", exclude=["queen"]).unrestricted.word == "queen"
    for options in ({"allow": []}, {"allow": ["apple"], "most_frequent": 2}, {"alow": ["man"]}, {"exclude": "man"}):
        with pytest.raises(firth.InputError):
            royal_model.neighbours("king", **options)


@pytest.mark.parametrize(
    ("language", "word", "variants", "others"),
    [
        ("en", "mouse", ["Mouse", "mice", "MICE"], ["mousetrap", "rat"]),
        ("en", "thinking", ["think", "Thinks"], ["thinker", "thin"]),
        ("en", "university", ["universities"], ["universe", "college"]),
        ("de", "Haus", ["Häuser", "Hauses", "haus"], ["Haustür", "Maus"]),
        (
            "none",
            "abcde",
            ["".join(letters) for letters in product("aA", "bB", "cC", "dD", "eE")][1:],
            ["x", "abcdes"],
        ),
    ],
)
@pytest.mark.slow
def test_exclude_variants_still_returns_k_results(language, word, variants, others):
    words = [word, *variants, *others]
    model = firth.publish("m", words, [[10, row / 5] for row in range(len(words))])
    assert get_result_words(model.neighbours(word, 2, exclude_variants=True, language=language)) == others
    with pytest.raises(firth.InputError, match="'klingon'"):
        model.neighbours(word, exclude_variants=True, language="klingon")


def test_text_vector_reports_unknown_tokens_and_rejects_zero_vector(royal_model):
    response = royal_model.text_vector("The King, the Apple.", "mean")
    assert response.vector == [2, 2, 0.5]
    assert (response.tokens, response.unknown) == (4, ["The", "the"])
    assert response.spellings == {"King": "king"}
    for text in ("the unicorn", "?!", "man woman", "x" * 2000):
        for query in (
            lambda text: royal_model.text_vector(text, "mean"),
            lambda text: royal_model.text_similarity("king", text, "mean"),
            lambda text: royal_model.neighbours(text=text, weighting="mean"),
        ):
            with pytest.raises(firth.UnknownTextError):
                query(text)


def test_sif_vector_matches_known_values():
    model = firth.publish("m", ["the", "cat", "dog"], [[1, 0, 0], [1, 2, 0], [1, -2, 0]], counts=[998, 1, 1])
    # p(cat) equals the smoothing term, so its weight is 0.5. The common direction, which is removed, is the first axis.
    assert model.text_vector("the cat", "sif").vector == pytest.approx([0, 0.5, 0])
    assert model.text_similarity("the cat", "the dog", "sif").score == pytest.approx(-1)


def test_distance_matches_known_values(royal_model):
    assert royal_model.distance("man apple", "Man woman").distance == pytest.approx(2**0.5 / 2)
    assert royal_model.distance("king queen", "queen, king").distance == 0


def test_rank_and_odd_one_out_report_skipped_inputs(royal_model):
    ranking = royal_model.rank("king", ["no idea", "a woman", "the man"], kind="texts")
    assert [(item.index, item.candidate) for item in ranking.results] == [(2, "the man"), (1, "a woman")]
    assert ranking.unranked == [0]
    assert royal_model.rank("king", ["New York", "zzz"]).unranked == [1]
    response = royal_model.odd_one_out(["king", "queen", "unicorn", "APPLE", "new_york"])
    assert (response.word, response.unknown) == ("APPLE", ["unicorn"])
    with pytest.raises(firth.InputError, match="lacks 1 word"):
        royal_model.odd_one_out(["king", "queen", "unicorn"])


@pytest.mark.parametrize("prefix", ["", "w1", "W19", "x", " "])
def test_vocabulary_pages_list_each_matching_word_once(noise_model, prefix):
    listed_words, offset = [], 0
    while offset is not None:
        page = noise_model.vocabulary(prefix, offset=offset, limit=97)
        listed_words, offset = listed_words + get_result_words(page), page.next_offset
    assert listed_words == [word for word in noise_model.words if word.startswith(prefix.lower())]
    assert page.total == len(listed_words)
    assert page.counts_estimated
    assert noise_model.vocabulary(prefix, offset=10**30).results == []


def test_invalid_batch_item_does_not_fail_batch(royal_model):
    batch = royal_model.neighbours_batch(
        ["king", "kign", {"vector": np.ones(3), "k": 1}, {"wrd": "x"}, 7, {"text": "zzz"}], k=2
    )
    codes = [item.error and item.error.code for item in batch.items]
    assert codes == [None, "unknown_word", None, "invalid_input", "invalid_input", "unknown_text"]
    assert batch.items[0].answer == royal_model.neighbours("king", 2)
    assert batch.items[1].error.suggestions == ["king"]
    assert batch.items[2].answer == royal_model.neighbours(vector=[1, 1, 1], k=1)


def test_batch_suggests_words_for_first_20_errors_only(royal_model):
    errors = [item.error for item in royal_model.vector_batch(["kign"] * 22).items]
    assert [error.suggestions for error in errors] == [["king"]] * 20 + [[]] * 2


def test_batch_rejects_unknown_option(royal_model):
    with pytest.raises(firth.InputError, match="'topn' is not one of: k, most_frequent"):
        royal_model.neighbours_batch(["king"], topn=3)


def test_lookup_handles_nfd_entries_and_clitics():
    model = firth.publish("m", ["cafe\u0301", "john", "homme", "it's", "it"], np.eye(5))
    assert model.vector("Café").word == "cafe\u0301"
    response = model.text_vector("John’s l'homme it's", "mean")
    assert (response.spellings, response.unknown) == ({"John's": "john", "l'homme": "homme"}, [])
    assert response.vector == pytest.approx([0, 1 / 3, 1 / 3, 1 / 3, 0])
