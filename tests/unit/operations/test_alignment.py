"""`firth.align`, its dictionaries, and queries on aligned versions."""

import numpy as np
import pytest
from scipy.linalg import orthogonal_procrustes

import firth
from firth.operations.alignment.dictionary import read_dictionary
from firth.search.scoring import l2_normalize
from tests.support.comparison_models import TRANSLATION_PAIRS, make_rotation
from tests.support.comparison_models import language_pair as language_pair


def test_rotation_matches_scipy_and_preserves_cosines(language_pair):
    a, b = language_pair
    result = firth.align("a", "b", dictionary=[*TRANSLATION_PAIRS, ("a1", "?")], refine=False)
    child = firth.open(result.model)
    expected = a.vectors @ orthogonal_procrustes(l2_normalize(a.vectors[:400:4]), l2_normalize(b.vectors[:400:4]))[0]
    assert l2_normalize(child.vectors) == pytest.approx(l2_normalize(expected), abs=1e-5)
    assert np.linalg.norm(child.vectors) == pytest.approx(np.linalg.norm(b.vectors), rel=0.01)
    assert (result.model, result.pairs, result.unknown) == ("a-aligned@1", 100, [("a1", "?")])
    assert (result.accuracy.words, result.accuracy.at_1) == (20, 1)
    assert firth.describe(result.model).parent.ref == "a@1"
    assert child.translate(b, "a33").results[0].word == "b33"
    assert b.translate(child, "b33").results[0].word == "a33"


def test_accuracy_is_measured_on_held_out_words(language_pair):
    result = firth.align("a", "b", dictionary={f"a{row}": f"b{row + 99}" for row in range(25)}, refine=False)
    assert result.accuracy.at_1 == 0  # A rotation in 20 dimensions fits 25 wrong pairs, but does not generalise.
    assert "Few held-out" in result.notes[0]


def test_refinement_compensates_for_small_dictionary(language_pair):
    def measure_accuracy(refine):
        child = firth.open(firth.align("a", "b", dictionary=TRANSLATION_PAIRS[:14], refine=refine).model)
        cosines = l2_normalize(child.vectors) @ l2_normalize(language_pair[1].vectors).T
        return np.mean(cosines.argmax(axis=1) == np.arange(401))

    assert measure_accuracy(refine=False) < 0.7
    assert measure_accuracy(refine=True) > 0.95


def test_mixed_text_embeds_each_token_with_its_own_language(language_pair):
    child, b = firth.open(firth.align("a", "b", dictionary=TRANSLATION_PAIRS).model), language_pair[1]
    response = b.mixed_vector(child, "A1 b2, no b2 zzz", "mean")
    assert response.vector == pytest.approx((child.vectors[1] + child.vectors[400] + 2 * b.vectors[2]) / 4, abs=1e-5)
    assert response.sources == {"A1": child.ref, "no": child.ref, "b2": b.ref}
    assert (response.unknown, response.tokens) == (["zzz"], 5)
    assert b.mixed_vector(child, "b1 b2", "sif").vector == pytest.approx(b.text_vector("b1 b2", "sif").vector)
    with pytest.raises(firth.UnknownTextError):
        b.mixed_vector(child, "zzz")


def test_only_versions_in_common_space_can_be_mixed(language_pair):
    a, b = language_pair
    child = firth.open(firth.align("a", "b", dictionary=TRANSLATION_PAIRS).model)
    quantized = firth.open(firth.compress(child.ref, "small", precision="int8").model)
    assert quantized.translate(firth.compress("b", "b-small", precision="float16").model, "a9").results[0].word == "b9"
    assert b.translate(firth.publish("copy", b.words, b.vectors + 0.01), "b9").results[0].word == "b9"
    reduced = [firth.open(firth.compress(ref, "reduced", dim=10).model) for ref in (child.ref, "b")]
    rotated = firth.publish("rotated", b.words, b.vectors @ make_rotation(20))
    for first, second in ((a, b), (child, a), reduced, (b, rotated)):
        with pytest.raises(firth.InputError, match="not in one space"):
            first.translate(second, "no")
        with pytest.raises(firth.InputError, match="not in one space"):
            first.mixed_vector([first, second], "no")


@pytest.mark.parametrize(
    "text",
    [
        "perro dog\ngato cat\nsí yes\n",
        "\ufeffes;en\r\nperro;dog\r\n\r\ngato; cat\r\nsí;yes;\r\n",
        'My own list of words\n\nSpanish,English,weight\nperro,dog,1\n"gato","cat",0.5\nsí,yes,1',
        "# from a course\n1\tperro\tdog\n2\tgato\tcat\ta pet\n3\tsí\tyes\n",
    ],
)
def test_read_dictionary_accepts_common_file_variants(tmp_path, text):
    (file := tmp_path / "pairs").write_bytes(text.encode())
    assert read_dictionary(file)[0] == [("perro", "dog"), ("gato", "cat"), ("sí", "yes")]


@pytest.mark.parametrize("text", ["", "perro\ngato\n", "nueva york new york\nel perro the dog\n"])
def test_read_dictionary_rejects_files_without_word_pairs(tmp_path, text):
    (file := tmp_path / "pairs").write_text(text)
    with pytest.raises(firth.InputError, match="a word and its translation"):
        read_dictionary(file)
