"""`encode_texts` for word models, compared with `text_vector`, which is the reference implementation."""

import gc
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from gensim.models import FastText
from gensim.models.fasttext import save_facebook_model
from hypothesis import given, settings
from hypothesis import strategies as st

import firth
from firth.core import batch_pooling, piece_cache
from firth.core.lookup import Lookup
from firth.core.text_encoding import encode_texts
from firth.errors import DamagedVersionError, UnknownTextError
from firth.search.scoring import l2_normalize
from firth.text.tokenizer import Tokenizer
from tests.support.stores import overwrite_file
from tests.support.text_strategies import EDGE_CASE_TEXT

ENTRIES = ["the", "cat", "Cat", "dog", "run", "mr.", "mr", "rose", "rose.", "u.s.", "u", "s", "il-6", ".net", "net"]
ENTRIES += [
    "(a)",
    "a",
    "yahoo!",
    "c++",
    ":)",
    "$",
    "1,000",
    "1",
    "new_york",
    "new",
    "york",
    "john",
    "homme",
    "cafe\u0301",
]
ENTRIES += ["中国", "👍", "ıs", "is", "don't", "i\u00adt.", "zero"]
FRAGMENTS = [
    *ENTRIES,
    *"()\",.;:!?'’-%",
    " ",
    " ",
    "\n",
    "\u00a0",
    "'s",
    "l'",
    "THE",
    "Mr",
    "ROSE",
    "Yahoo",
    "IS",
    "it",
]
FRAGMENTS += ["running", "unseen", "café", "route 66", "D", "👍🏽", "x" * 70]
FRAGMENT_TEXT = st.lists(st.sampled_from(FRAGMENTS), max_size=5).map("".join)
TEXTS = st.lists(st.lists(FRAGMENT_TEXT, max_size=6).map(" ".join) | EDGE_CASE_TEXT, max_size=5)
TOKENIZERS = {
    "cased": Tokenizer(lowercase=False),
    "lower": Tokenizer(),
    "whitespace": Tokenizer(name="whitespace"),
    "rules-1": Tokenizer(rules=1),
    "phrases": Tokenizer(phrase_words=2),
    "stemmed": Tokenizer(stem="en", stop_words=("the",)),
    "turkic": Tokenizer(language="tr"),
}
WEIGHTINGS = [None, "mean", "sif"]


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    """A model for each code path. The filler words make the vocabulary large enough to be whitened."""
    store = tmp_path_factory.mktemp("store")
    words = [*ENTRIES, *(f"w{index}" for index in range(1_000))]
    generator = np.random.default_rng(0)
    vectors = generator.normal(0.3, 1, (len(words), 8)) * generator.uniform(0.5, 3, (len(words), 1))
    vectors[words.index("zero")] = 0
    counts = 10**5 // np.arange(1, len(words) + 1)
    for name, tokenizer in TOKENIZERS.items():
        firth.publish(name, words, vectors, counts=counts, tokenizer=tokenizer, store=store)
    firth.publish("spaced", [*words[:-1], "route 66"], vectors, counts=counts, store=store)
    firth.compress("cased", "int8", store=store)
    save_facebook_model(FastText([ENTRIES], vector_size=8, bucket=50, min_count=1), str(store / "subwords.bin"))
    firth.import_vectors(store / "subwords.bin", "subwords", store=store)
    return {name: firth.open(name, store) for name in [*TOKENIZERS, "spaced", "int8", "subwords"]}


def assert_matches_reference(embeddings, texts, weighting):
    actual, token_counts = encode_texts(embeddings, texts, weighting, with_details=True), []
    assert actual.vectors.shape == (len(texts), embeddings.text_dim)
    assert actual.vectors.dtype == np.float32
    for text, vector, unknown in zip(texts, actual.vectors, actual.unknown, strict=True):
        lookup = Lookup(embeddings)
        try:
            expected = lookup.embed_text(text, weighting)
            np.testing.assert_allclose(vector, expected / np.linalg.norm(expected), atol=1e-5)
        except UnknownTextError:
            assert not vector.any()
        assert list(unknown) == list(lookup.unknown)
        token_counts.append(lookup.token_count)
    assert actual.token_counts == token_counts
    np.testing.assert_array_equal(encode_texts(embeddings, texts, weighting).vectors, actual.vectors)


@pytest.mark.parametrize("name", [*TOKENIZERS, "spaced", "int8", "subwords"])
@settings(max_examples=20, derandomize=True, deadline=None)
@given(texts=TEXTS, weighting=st.sampled_from(WEIGHTINGS))
def test_batch_matches_reference(models, name, texts, weighting):
    assert_matches_reference(models[name].embeddings, texts, weighting)


@pytest.mark.parametrize("name", ["cased", "lower", "whitespace"])
def test_punctuation_around_words_matches_reference(models, name):
    words, suffixes = ["Mr", "rose", "a", "Yahoo", "it", "D", "unseen"], ["", ".", ")", "!", '),"', ":", ";)"]
    texts = [f"dog {prefix}{word}{suffix}" for prefix in ("", "(", '"(') for word in words for suffix in suffixes]
    assert_matches_reference(models[name].embeddings, texts, "mean")


@pytest.mark.parametrize("weighting", WEIGHTINGS)
def test_vector_does_not_depend_on_its_batch(models, weighting):
    vectors = np.random.default_rng(0).normal(size=(1_000, 100))
    wide = firth.publish("wide", [f"w{row}" for row in range(1_000)], vectors, counts=range(1_000))
    texts = [f"cat w{index} unseen{index} w{index * 7}" for index in range(37)]
    for embeddings in (wide.embeddings, models["int8"].embeddings, models["subwords"].embeddings):
        expected = [encode_texts(embeddings, [text], weighting).vectors[0] for text in texts]
        np.testing.assert_array_equal(encode_texts(embeddings, texts, weighting).vectors, expected)


@pytest.mark.parametrize("name", ["cased", "stemmed", "subwords"])
def test_rank_and_matrix_match_text_vectors(models, name):
    model, texts = models[name], ["ROSE unseen", "% John's Dog", "?", "zero other cat", "ROSE unseen"]
    lookup, known_indices = Lookup(model.embeddings), [0, 1, 3, 4]
    units = l2_normalize(np.array([lookup.embed_text(texts[index], None) for index in known_indices]))
    ranking = model.rank(texts[0], texts, kind="texts")
    assert ranking.unranked == [2]
    assert [hit.index for hit in ranking.results[:2]] == [0, 4]
    assert [hit.score for hit in ranking.results] == pytest.approx(sorted(units @ units[0], reverse=True), abs=1e-6)
    matrix = model.matrix([texts[index] for index in known_indices], kind="texts")
    assert np.array(matrix.scores) == pytest.approx(units @ units.T, abs=1e-6)
    for response in (ranking, matrix):
        assert response.model_dump(include=set(fields := lookup.get_lenient_fields())) == fields
    with pytest.raises(UnknownTextError):
        model.matrix(texts, kind="texts")


def test_ordinary_texts_do_not_use_reference(models, monkeypatch):
    monkeypatch.delattr(Lookup, "embed_text")
    for model in models.values():
        for weighting in WEIGHTINGS:
            assert encode_texts(model.embeddings, ["the cat, unseen", "dog"], weighting).vectors.any(axis=1).all()


def test_chunks_and_long_texts_keep_their_order(models, monkeypatch):
    monkeypatch.setattr(batch_pooling, "_MAX_CHUNK_LENGTH", 20)
    texts = ["cat unseen", "", "the dog % " * 9, "w1 w2 w3 w4 w5 w6 w7", "zero", "other dog", "rose", "a " * 11]
    assert_matches_reference(models["cased"].embeddings, texts, None)


@pytest.mark.parametrize("scale", [1e-38, 1e-20, 1, 1e20, 5e37])
@pytest.mark.parametrize("weighting", WEIGHTINGS)
def test_cancellation_and_extreme_norms_match_reference(scale, weighting):
    vectors = [[0.1, 0.7], [-0.1, -0.7], [1e-7, 0], [3 * scale, scale], [0, 1]]
    model = firth.publish("m", ["up", "down", "tiny", "scaled", "other"], vectors, counts=[3] * 5)
    texts = ["up down", "up tiny down", "up up up down down down", "scaled " * 9, "scaled other"]
    assert_matches_reference(model.embeddings, texts, weighting)


def test_full_cache_is_replaced_while_threads_use_it(models, monkeypatch):
    monkeypatch.setattr(piece_cache, "_MAX_CACHE_BYTES", 5_000)
    embeddings = models["lower"].embeddings
    batches = [[f"w{index} new{index}, (w{index + 1})", f"Cat{index} cat"] for index in range(200)]
    with ThreadPoolExecutor(4) as executor:
        list(executor.map(lambda texts: assert_matches_reference(embeddings, texts, None), batches))
    assert len(embeddings.get_or_compute("batch pooler", None)._cache) < 100


def test_encoding_creates_no_reference_cycle(royal_model):
    embeddings = firth.open("royal").embeddings
    encode_texts(embeddings, ["king, unseen"])
    reference = weakref.ref(embeddings)
    gc.disable()
    try:
        del embeddings
        assert reference() is None
    finally:
        gc.enable()


def test_non_finite_vector_is_reported_as_damage(royal_model):
    path = royal_model.version.directory / "vectors.npy"
    overwrite_file(path, path.read_bytes()[:-4] + np.float32("nan").tobytes())
    embeddings = firth.open("royal").embeddings
    assert encode_texts(embeddings, ["king unseen"]).vectors.any()
    with pytest.raises(DamagedVersionError, match="not finite"):
        encode_texts(embeddings, ["king km/h"])
