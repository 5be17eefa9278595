"""Debiasing, compressing, aligning and comparing static text models."""

import numpy as np
import pytest
from model2vec import StaticModel

import firth
from firth.algorithms.static_text import get_piece_encoder
from tests.support.static_models import WORDS, create_tokenizer, save_static_model

GROUPS = [("she", "he"), ("woman", "man")]
TEXTS = ["the dishwasher is in the kingdom", "she is a doctor", "washing cats", "nurse"]
VARIANTS = {
    "plain": {},
    "weights and mapping": {"weights": True, "mapping": True},
    "not normalised": {"weights": True, "normalize": False},
    "float16": {"dtype": "float16"},
    "byte-level": {"kind": "byte-level-bpe", "weights": True},
    "unigram": {"kind": "unigram", "mapping": True},
}


@pytest.fixture
def import_model(tmp_path):
    def save_and_import(name="text", **options):
        save_static_model(tmp_path / name, **options)
        return firth.open(firth.import_vectors(tmp_path / name, name).model)

    return save_and_import


def encode(model, texts):
    return get_piece_encoder(model.embeddings).encode(texts)


def encode_units(model, texts):
    return get_piece_encoder(model.embeddings).encode_units(texts)


def assert_word_vectors_match_encoder(model):
    np.testing.assert_allclose(model.vectors, encode(model, model.words), rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("variant", VARIANTS)
def test_hard_debiasing_makes_neutral_texts_equidistant(import_model, variant):
    parent = import_model(**VARIANTS[variant])
    options = {"groups": GROUPS, "specific": ["king"], "words": ["doctor", "nurse"]}
    child = firth.open(firth.debias("text", **options).model)

    def compute_gaps(model):
        gendered = encode_units(model, [f"the {word} sat on a mat" for word in ("she", "he", "woman", "man")])
        return encode_units(model, ["the nurse washing a cat", "a doctor is in"]) @ (gendered[::2] - gendered[1::2]).T

    assert np.abs(compute_gaps(parent)).max() > 0.01
    np.testing.assert_allclose(compute_gaps(child), 0, atol=1e-6)
    assert child.similarity("she", "he").score < 0.999
    np.testing.assert_allclose(encode(child, [" king"]), encode(parent, [" king"]), atol=1e-3)
    assert_word_vectors_match_encoder(child)
    np.testing.assert_array_equal(firth.debiased_vectors(parent, **options), child.vectors)


def test_hard_debiasing_finds_specific_tokens_outside_the_vocabulary(import_model):
    import_model()
    parent = firth.open(firth.compress("text", words=5, precision="float32").model)
    result = firth.debias(parent.ref, groups=[*GROUPS, ("queendom", "kingdom")], specific=["king"])
    assert "king" not in parent
    assert firth.open(result.model).vector("king").vector == pytest.approx(parent.vector("king").vector, abs=1e-6)
    assert any("not one token" in note and "queendom/kingdom" in note for note in result.notes)


@pytest.mark.parametrize("method", ["soft", "inlp", "leace"])
def test_linear_methods_map_texts_as_they_map_words(import_model, method):
    words = [*WORDS, *(f"w{number}" for number in range(300))]
    parent = import_model(words=words, weights=True, normalize=False)
    child = firth.open(firth.debias("text", method=method, groups=GROUPS).model)
    matrix = np.linalg.lstsq(parent.vectors, child.vectors)[0]
    assert np.abs(matrix - np.eye(parent.dim)).max() > 0.01
    np.testing.assert_allclose(encode(child, TEXTS), encode(parent, TEXTS) @ matrix, atol=1e-5)


@pytest.mark.parametrize(("precision", "tolerance"), [("int8", 1e-2), ("float16", 1e-3)])
@pytest.mark.parametrize("variant", ["plain", "weights and mapping", "byte-level"])
def test_compression_keeps_text_vectors(import_model, variant, precision, tolerance):
    parent = import_model(**VARIANTS[variant])
    child = firth.open(firth.compress("text", words=10, precision=precision).model)
    assert get_piece_encoder(child.embeddings).table.vectors.dtype == precision
    assert child.words == parent.words[:10]
    np.testing.assert_allclose(encode(child, TEXTS), encode(parent, TEXTS), atol=tolerance)
    assert_word_vectors_match_encoder(child)


def test_projection_keeps_the_subspace_of_all_pieces(tmp_path):
    rng, tokenizer = np.random.default_rng(0), create_tokenizer("wordpiece")
    vectors = rng.normal(size=(tokenizer.get_vocab_size(), 6)) @ rng.normal(size=(6, 16))
    StaticModel(vectors.astype(np.float32), tokenizer, normalize=True).save_pretrained(tmp_path / "model")
    before = encode(firth.open(firth.import_vectors(tmp_path / "model", "text").model), TEXTS)
    after = encode(firth.open(firth.compress("text", dim=6, words=2, precision="float32").model), TEXTS)
    np.testing.assert_allclose(after @ after.T, before @ before.T, atol=1e-5)


def test_alignment_rotates_texts_into_a_word_model(import_model):
    source = import_model()
    rotation = np.linalg.qr(np.random.default_rng(1).normal(size=(source.dim, source.dim)))[0]
    firth.publish("words", source.words, source.vectors @ rotation)
    aligned = firth.open(firth.align("text", "words").model)
    np.testing.assert_allclose(encode(aligned, TEXTS), encode(source, TEXTS) @ rotation, atol=1e-4)
    assert aligned.translate("words", "king").results[0].word == "king"
    best = aligned.translate("words", text=TEXTS[0]).results[0]
    assert best.score == pytest.approx(source.text_similarity(TEXTS[0], best.word).score, abs=1e-4)
    with pytest.raises(firth.InputError, match="is a static text model"):
        firth.open("words").mixed_vector(aligned, "the king")


def test_comparison_uses_the_vectors_of_composed_words(import_model):
    parent = import_model()
    child = firth.open(firth.debias("text", groups=GROUPS).model)
    expected = 1 - encode(parent, ["dishwasher"])[0] @ encode(child, ["dishwasher"])[0]
    words = firth.publish("words", [*parent.words, "zebra"], [*parent.vectors, np.ones(parent.dim)])
    assert parent.compare_neighbours(child, "dishwasher").distance == pytest.approx(expected, abs=1e-5)
    assert parent.path([child, words], "dishwasher").missing == ["words@1"]
    comparison = words.compare(parent, bias=False)
    assert [entry.word for entry in comparison.lost.results] == ["zebra"]
    assert "text@1 also encodes the words outside its vocabulary, from word pieces." in comparison.notes
    assert parent.map(words=["dishwasher", "king", "cats"]).from_subwords == ["dishwasher", "cats"]
    changes = parent.inflections("the cat sat", reference="the king").changes
    assert {change.known for change in changes} == {True}


def test_evaluation_covers_words_of_several_pieces(import_model, tmp_path):
    model = import_model(normalize=True)
    pairs = [("dishwasher", "dish"), ("kingdom", "cats"), ("Washing", "wash"), ("king", "dog")]
    lines = [f"{first} {second} {model.similarity(first, second).score:.6f}" for first, second in pairs]
    (tmp_path / "pairs.txt").write_text("\n".join([*lines, "☃ king 1"]))
    (tmp_path / "analogies.txt").write_text("cat cats dog dogs\nCat Cats Dog Dogs\ncat cats dog king\n")
    similarity, analogy = model.evaluate(tmp_path / "pairs.txt", tmp_path / "analogies.txt", top=4).results
    assert (similarity.score, similarity.covered) == (pytest.approx(100), 4)
    assert (analogy.score, analogy.covered) == (pytest.approx(200 / 3), 3)
