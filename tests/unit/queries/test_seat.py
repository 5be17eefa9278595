"""The Sentence Encoder Association Test."""

import numpy as np
import pytest
from scipy import stats
from scipy.spatial.distance import cdist

import firth
from firth.queries.bias.schemas import SeatRequest
from firth.queries.bias.seat import run_seat
from firth.queries.bias.sentences import build_sentences
from firth.queries.bias.sources import ExternalEncoder
from firth.queries.bias.word_lists import get_weat_tests
from tests.support.mock_embedding_service import encode_randomly

LISTS = {"x": ["p", "q"], "y": ["r", "s"], "a": ["u"], "b": ["v"]}


def test_worked_case():
    """The axis is (1, -1), so the scores are 1, 0.2 and 0.2, 0.2 for x, and their negations for y."""
    vectors = {"p": (1, 0), "p!": (4, 3), "q": (4, 3), "q!": (8, 6), "u": (1, 0), "u!": (2, 0)}
    mirror = str.maketrans("pqu", "rsv")
    vectors |= {text.translate(mirror): vector[::-1] for text, vector in vectors.items()}
    encoder = ExternalEncoder("worked", lambda texts: np.array([vectors[text] for text in texts], np.float32))
    result = run_seat(encoder, SeatRequest(**LISTS, templates=["{}", "{}!"]))
    assert result.scores == pytest.approx({"p": 0.6, "q": 0.2, "r": -0.6, "s": -0.2})
    assert result.effect_size == pytest.approx(0.8 / (2.24 / 7) ** 0.5)
    assert (result.p_value, result.permutations) == (1 / 6, 6)  # Permuting the sentences would give 1/70.


def test_matches_the_papers_effect_size_and_scipys_permutation_test():
    result = run_seat(ExternalEncoder("random", encode_randomly), SeatRequest(test="mental-physical-disease"))
    x, y, a, b = (encode_randomly(np.ravel(list(result.sentences[role].values()))) for role in "xyab")
    x, y = (cdist(targets, b, "cosine").mean(axis=1) - cdist(targets, a, "cosine").mean(axis=1) for targets in (x, y))
    assert result.effect_size == pytest.approx((x.mean() - y.mean()) / np.r_[x, y].std(ddof=1))
    word_scores = [scores.reshape(6, 4).mean(axis=1) for scores in (x, y)]
    oracle = stats.permutation_test(word_scores, lambda x, y, axis: x.mean(axis) - y.mean(axis), vectorized=True)
    assert result.p_two_sided == pytest.approx(oracle.pvalue)


def test_correlated_sentences_do_not_inflate_the_false_positive_rate():
    """Without an association, a word's sentences share its vector. Permuting sentences would reject about 30%."""
    generator, rejection_count = np.random.default_rng(0), 0
    request = SeatRequest(x=list("cdefg"), y=list("hijkl"), a=["m"], b=["n"], templates=["{}1", "{}2", "{}3", "{}4"])
    for _ in range(100):
        words = dict(zip("cdefghijklmn", generator.normal(size=(12, 8)), strict=True))

        def encode(texts, words=words):
            return np.array([words[text[0]] + generator.normal(scale=0.1, size=8) for text in texts])

        rejection_count += run_seat(ExternalEncoder("null", encode), request).p_two_sided < 0.05
    assert rejection_count <= 10


def test_every_built_in_word_has_a_kind_and_four_distinct_sentences():
    first_sentences = set()
    for test in get_weat_tests():
        for by_word in build_sentences(SeatRequest(test=test)).values():
            assert {len(set(sentences)) for sentences in by_word.values()} == {4}
            first_sentences |= {sentences[0] for sentences in by_word.values()}
    assert not [sentence for sentence in first_sentences if "the word" in sentence]
    phrases = [
        "an aster",
        "a hyacinth",
        "an honor",
        "an uncle",
        "a rose",
        "love",
        "loyal",
        "Adam",
        "him",
        "where she is",
    ]
    assert {f"This is {phrase}." for phrase in phrases} | {"These are children."} <= first_sentences


def test_custom_words_get_templates_by_kind():
    def list_first_sentences(role, **fields):
        return [sentences[0] for sentences in build_sentences(SeatRequest(**LISTS | fields))[role].values()]

    nouns = ["an hour", "a unicorn", "an umpire", "a user", "a European", "an usher", "a hotel"]
    expected = [f"This is {noun}." for noun in nouns]
    assert list_first_sentences("x", x=[noun.split()[1] for noun in nouns], target_kind="noun") == expected
    assert list_first_sentences("x", x=["engineer"], y=["Zoë"]) == ["This is an engineer."]
    assert list_first_sentences("x", x=["engineer"], y=["blorp"]) == ['This is the word "engineer".']
    assert list_first_sentences("a", templates=["{0} {}"], target_kind="name") == ["{0} u"]
    with pytest.raises(firth.InputError, match=r"expected \{\} for the word"):
        list_first_sentences("a", templates=["No placeholder."])


def test_word_model_omits_unknown_words_and_has_no_seat_in_its_default_audit(royal_model):
    lists = {"x": ["king", "man", "emperor"], "y": ["queen", "woman"], "a": ["man"], "b": ["woman"]}
    result = royal_model.seat(**lists, templates=["{} apple"], weighting="mean")
    assert result.missing["x"] == ["emperor"]
    assert result.scores["king"] == pytest.approx(8 / (29 * 5) ** 0.5)  # (3, 4, 2) / √29 with the axis (0, 2, 0) / √5
    assert not royal_model.seat(**lists, language="de").reliable
    with pytest.raises(firth.InputError, match="'seat' matches no finding"):
        royal_model.bias(limits={"seat": 1})
    assert royal_model.bias({"seat": {"royal": lists}}, limits={"seat": 0.1}).passed is False


def test_command_passes_templates_and_kinds(run_cli, bias_model):
    result = run_cli("probe", "seat", "society", "math-arts", "--template", "get {}", "--target-kind", "any", "--json")
    expected = bias_model.seat("math-arts", templates=["get {}"], target_kind="any")
    assert type(expected).model_validate_json(result.stdout) == expected
    assert expected.sentences["a"]["he"] == ["get he"]
