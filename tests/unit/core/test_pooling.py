"""The pooling that new versions record, and how derived versions inherit it."""

import io
import shutil

import numpy as np
import pytest
from scipy.linalg import fractional_matrix_power

import firth
from firth.core.lookup import Lookup
from firth.core.pooling import Pooling
from firth.core.text_encoding import encode_texts
from firth.search.scoring import l2_normalize
from firth_trainer.train import train
from tests.support.bias_model import build_biased_vectors
from tests.support.paths import FIXTURE_STORES
from tests.support.stores import replace_remote_file

WORD_COUNT, DIM = 1_200, 12
WORDS = [f"x{row}" for row in range(WORD_COUNT)]
COUNTS = 10 * WORD_COUNT // np.arange(1, WORD_COUNT + 1)


def make_vectors(row_count=WORD_COUNT, dim=DIM):
    """Return correlated vectors with a common component, so that whitening is far from the identity."""
    generator = np.random.default_rng(0)
    return generator.normal(0.5, 1, (row_count, dim)) @ generator.normal(size=(dim, dim))


def get_text_vector(model, text):
    return l2_normalize(np.array(model.text_vector(text).vector))


@pytest.fixture
def model():
    return firth.publish("m", WORDS, make_vectors(), counts=COUNTS)


def test_small_vocabulary_weights_unit_vectors_by_frequency():
    model = firth.publish("m", ["the", "cat", "rare"], [[3, 4], [0, 2], [-7, 0]], counts=[95, 5, 0])
    the, cat, rare = np.log([1 + 5 / 95, 2, 6])
    expected = (2 * the * np.array([0.6, 0.8]) + [-rare, cat]) / 4
    assert model.text_vector("the cat, the rare unseen").vector == pytest.approx(expected)
    assert firth.describe("m").pooling.model_dump() == {"smoothing": 0.05, "whitened": False, "stemmed": False}


def test_text_vector_is_whitened_by_frequency_weighted_moments(model, run_cli):
    units, frequencies = l2_normalize(model.vectors), model.embeddings.counts / model.embeddings.total_count
    whitening = fractional_matrix_power(DIM * (units.T * frequencies) @ units + 0.1 * np.eye(DIM), -0.5)
    mean = np.log1p(0.05 / frequencies[[3, 900]]) @ units[[3, 900]] / 2
    assert model.text_vector("x3 x900").vector == pytest.approx(mean @ whitening, abs=2e-4)
    assert "weighted-pooling" in model.version.manifest.content.requires
    assert "weighted, whitened" in run_cli("show", "m").output


def publish_inflected_words(**options):
    """The words "Plays" and "playing" resemble the more frequent "play", and "played" points the other way."""
    vectors = make_vectors()
    vectors[[700, 20, 900]] = vectors[10] + 0.1, vectors[10] - 0.1, -vectors[10]
    words = [{10: "play", 700: "Plays", 20: "playing", 900: "played"}.get(row, word) for row, word in enumerate(WORDS)]
    return firth.publish("m", words[::-1], vectors[::-1], counts=COUNTS[::-1], **options)


def test_similar_word_is_pooled_as_the_most_frequent_word_with_its_stem(tmp_path):
    from model2vec import StaticModel

    texts = ["x5 play", "x5 Plays", "x5 playing", "x5 played"]
    model = publish_inflected_words()
    model.export(tmp_path / "exported", "model2vec")
    smaller = firth.open(firth.compress("m", words=1_000, dim=6).model)
    for vectors in (
        np.array([get_text_vector(model, text) for text in texts]),
        model.encode(texts),
        smaller.encode(texts),
        StaticModel.from_pretrained(tmp_path / "exported").encode(texts),
    ):
        assert (abs(vectors - vectors[0]).max(axis=1) < 1e-6).tolist() == [True, True, True, False]
    assert model.encode(texts[1]) == pytest.approx(get_text_vector(model, texts[1]), abs=1e-6)
    assert model.text_similarity("play", "playing", weighting="mean").score < 0.9999
    unstemmed = publish_inflected_words(tokenizer=firth.Tokenizer(name="whitespace", lowercase=False))
    assert unstemmed.text_similarity("play", "playing").score < 0.9999


def test_stem_rows_follow_dropped_and_detached_words():
    pooling = Pooling(stem_rows=np.array([0, 0, 2, 2, 4, 4], np.int32))
    assert pooling.select_words(np.array([1, 2, 3, 5])).stem_rows.tolist() == [0, 1, 1, 3]
    assert pooling.detach_words(np.array([0, 3])).stem_rows.tolist() == [0, 1, 2, 3, 4, 4]


def test_text_is_compared_with_words_without_whitening(model):
    scores = {hit.word: hit.score for hit in model.neighbours(text="x7").results}
    assert scores == pytest.approx({hit.word: hit.score for hit in model.neighbours("x7").results})


def test_digest_does_not_depend_on_rounding_in_lapack(model, monkeypatch):
    eigh = np.linalg.eigh
    monkeypatch.setattr(np.linalg, "eigh", lambda moments: eigh(moments * (1 + 1e-14) + 1e-11))
    copy = firth.publish("copy", WORDS, make_vectors(), counts=COUNTS)
    assert copy.version.manifest.digest == model.version.manifest.digest


@pytest.mark.parametrize("case", ["rank 1", "constant", "zero rows", "zero counts", "one count", "huge", "tiny"])
def test_degenerate_tables_give_finite_vectors_and_bounded_gain(case):
    vectors = make_vectors()
    vectors = {
        "rank 1": vectors[:, :1] * np.ones(DIM),
        "constant": np.ones_like(vectors),
        "zero rows": vectors * (np.arange(WORD_COUNT) < 2)[:, None],
        "huge": vectors * 1e36,
        "tiny": vectors * 1e-40,
    }.get(case, vectors)
    counts = {"zero counts": [0] * WORD_COUNT, "one count": [10**15] + [0] * (WORD_COUNT - 1)}.get(case, COUNTS)
    model = firth.publish("m", WORDS, vectors, counts=counts)
    [vector] = encode_texts(model.embeddings, ["x1"]).vectors
    assert vector == pytest.approx(get_text_vector(model, "x1"), abs=1e-5)
    assert vector @ l2_normalize(model.vectors[1]) > 0.5


def test_vocabulary_without_counts_keeps_the_mean_unless_sorted_by_frequency():
    shuffled = np.random.default_rng(0).permutation([f"{row}{'x' * (row % 9)}" for row in range(WORD_COUNT)]).tolist()
    by_length = sorted(shuffled, key=len)
    for words, has_pooling in (
        (by_length, True),
        (shuffled, False),
        (sorted(by_length[:200]) + by_length[200:], False),
    ):
        assert (firth.publish("m", words, make_vectors()).embeddings.pooling is not None) == has_pooling


def test_released_version_and_its_descendants_keep_the_mean(store):
    shutil.copytree(FIXTURE_STORES / "format-1", store.root)
    firth.compress("pets@1", "small", precision="float32")
    firth.align("pets@1", firth.publish("new", ["cat", "dog", "café"], np.eye(3)).ref, "aligned")
    for ref in ("pets@1", "small", "aligned"):
        model = firth.open(ref)
        text = " ".join(model.words[:2])
        assert firth.describe(ref).pooling is None
        assert model.text_vector(text).vector == pytest.approx(model.vectors[:2].mean(axis=0), abs=1e-6)


@pytest.mark.slow
def test_continued_version_keeps_the_pooling_of_its_parent(model, store, topic_corpus):
    shutil.copytree(FIXTURE_STORES / "format-1", store.root, dirs_exist_ok=True)
    assert train([topic_corpus], "old", {"parent": "pets@2", "epochs": 1}, store).embeddings.pooling is None
    child = train([topic_corpus], "new", {"parent": "m", "epochs": 1}, store)
    np.testing.assert_array_equal(child.embeddings.pooling.whitening, model.embeddings.pooling.whitening)


def test_compressed_version_keeps_text_similarities():
    basis = np.linalg.qr(make_vectors(20, 20))[0][:DIM]  # The vectors span only DIM of 20 dimensions.
    parent = firth.publish("m", WORDS, make_vectors() @ basis, counts=COUNTS)
    expected = parent.text_similarity("x1 x50", "x3 x700").score
    assert abs(parent.text_similarity("x1 x50", "x3 x700", "mean").score - expected) > 0.05
    for dim in (None, DIM):
        child = firth.open(firth.compress("m", dim=dim, precision="float16").model)
        assert child.text_similarity("x1 x50", "x3 x700").score == pytest.approx(expected, abs=1e-3)


def test_aligned_version_has_the_text_vectors_of_its_target(model):
    rotation = np.linalg.qr(make_vectors(DIM))[0]
    firth.publish("source", WORDS, 3 * model.vectors @ rotation, counts=COUNTS[::-1])
    aligned = firth.open(firth.align("source", "m").model)
    assert get_text_vector(aligned, "x5") == pytest.approx(get_text_vector(model, "x5"), abs=1e-4)
    mixed = model.mixed_vector(aligned, "x5 x1100").vector  # Each word is more frequent in a different version.
    parts = model.text_vector("x5").vector, aligned.text_vector("x1100").vector
    assert mixed == pytest.approx(np.mean(parts, axis=0), abs=1e-6)
    assert aligned.mixed_vector(model, "x5 x1100").vector == pytest.approx(mixed, abs=1e-6)
    assert aligned.translate(model, text="x5").results[0].score == pytest.approx(1)


@pytest.mark.parametrize("method", ["hard", "soft", "inlp", "leace"])
def test_whitening_does_not_restore_a_removed_direction(method):
    table = build_biased_vectors()
    vectors = np.array(list(table.values()))
    filler = l2_normalize(make_vectors(dim=vectors.shape[1])) * np.linalg.norm(vectors, axis=1).mean()
    counts = 10**5 // np.arange(1, len(table) + WORD_COUNT + 1)
    parent = firth.publish("society", [*table, *WORDS], np.concatenate([vectors, filler]), counts=counts)
    child = firth.open(firth.debias("society", method=method).model)
    pooling, gain = child.embeddings.pooling, np.linalg.norm(parent.embeddings.pooling.whitening, 2)
    assert np.linalg.norm(pooling.whitening, 2) <= gain + 1e-5
    assert np.abs(pooling.whitening - np.eye(child.dim)).max() > 0.3

    direction = np.array(parent.subspace().axes[0].vector)
    text_vectors = np.array([child.text_vector(word).vector for word in WORDS[:40]])
    means = np.array([Lookup(child.embeddings).compute_mean_vector(word, None) for word in WORDS[:40]])
    direction_gain = direction @ pooling.whitening @ direction
    assert text_vectors @ direction == pytest.approx(direction_gain * means @ direction, abs=1e-4)
    _, singular_values, axes = np.linalg.svd(child.vectors, full_matrices=False)
    removed = axes[singular_values < 1e-4]
    assert bool(len(removed)) == (method in ("inlp", "leace"))
    assert text_vectors @ removed.T == pytest.approx(0, abs=1e-4)


@pytest.mark.parametrize(
    "array", [np.full((DIM, DIM), np.nan, "f4"), np.eye(DIM), np.eye(DIM + 1, dtype="f4"), np.ones((), "f4")]
)
def test_pull_rejects_invalid_whitening(model, array, tmp_path):
    (remote := tmp_path / "remote").mkdir()
    firth.push(remote, "m")
    np.save(content := io.BytesIO(), array)
    replace_remote_file(remote, "pooling.whitening.npy", content.getvalue())
    assert "pooling.whitening.npy does not match" in firth.pull(remote, store=tmp_path / "replica").failed["m@1"]


def test_released_store_with_pooling_keeps_its_text_vectors():
    model, text = firth.open("pooled", FIXTURE_STORES / "format-1-pooling"), "the cat, the dog w900"
    model.version.verify()
    expected = np.array([0.6398211931117077, 0.1117079175232404, 0.41517029940692607, 0.00487855227118794])
    assert model.text_vector(text).vector == pytest.approx(expected, abs=1e-12)
    assert model.encode(text) == pytest.approx(l2_normalize(expected), abs=1e-6)
