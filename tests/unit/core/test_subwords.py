"""fastText subword vectors, compared with gensim's."""

import numpy as np
import pytest
from gensim.models import FastText
from gensim.models.fasttext import ft_ngram_hashes, load_facebook_vectors, save_facebook_model
from hypothesis import given
from hypothesis import strategies as st

import firth
from firth_store.manifest import SubwordConfig
from firth_store.ngrams import hash_ngrams
from tests.support.helpers import assert_hits, make_topic_text


@pytest.fixture
def model_and_oracle(tmp_path):
    sentences = [line.split() for line in make_topic_text(300).splitlines()]
    oracle = FastText(sentences, vector_size=9, bucket=500, min_count=1)
    save_facebook_model(oracle, str(tmp_path / "ft.bin"))
    return firth.open(firth.import_vectors(tmp_path / "ft.bin", "ft").model), oracle.wv


@given(st.lists(st.text(min_size=1, max_size=9), min_size=1, max_size=5), st.integers(1, 4), st.integers(0, 3))
def test_ngram_hashes_match_gensim(words, min_n, length_range):
    config = SubwordConfig(min_n=min_n, max_n=min_n + length_range, buckets=2_000_000)
    rows, counts = hash_ngrams([word.encode() for word in words], config)
    expected = [ft_ngram_hashes(word, config.min_n, config.max_n, config.buckets) for word in words]
    assert [word_rows.tolist() for word_rows in np.split(rows, np.cumsum(counts)[:-1])] == expected


def test_unknown_word_gets_fasttext_vector_and_is_reported(model_and_oracle):
    model, oracle = model_and_oracle
    assert model.vectors == pytest.approx(oracle.vectors, abs=1e-6)
    assert model.vocabulary(limit=1).results[0].count == oracle.get_vecattr(model.words[0], "count")
    response = model.vector("t3wé")
    assert response.vector == pytest.approx(oracle["t3wé"].tolist(), abs=1e-7)
    assert response.from_subwords == ["t3wé"]
    assert_hits(model.neighbours("t3wé").model_dump()["results"], oracle.most_similar("t3wé"))
    text_response = model.text_vector("t1w1 t3wé", "mean")
    assert text_response.vector == pytest.approx((oracle["t1w1"] + oracle["t3wé"]) / 2, abs=1e-6)
    assert text_response.unknown == []
    assert "t3wé" not in model
    assert model.vector("T1W1").from_subwords == []


def test_words_beyond_import_limit_fall_back_to_subwords(model_and_oracle, tmp_path):
    model, _ = model_and_oracle
    truncated = firth.open(firth.import_vectors(tmp_path / "ft.bin", "few", limit=5).model)
    assert np.array_equal(truncated.vectors, model.vectors[:5])
    assert truncated.vector("zzz").vector == model.vector("zzz").vector


def test_export_and_compression_preserve_subwords(model_and_oracle, tmp_path):
    model, oracle = model_and_oracle
    with pytest.raises(firth.InputError, match="force=True"):
        model.export(tmp_path / "ft.bin", "fasttext-bin")
    model.export(tmp_path / "out.bin", "fasttext-bin")
    exported = load_facebook_vectors(str(tmp_path / "out.bin"))
    assert exported.vectors == pytest.approx(oracle.vectors, abs=1e-6)
    assert exported["t3wé"] == pytest.approx(oracle["t3wé"], abs=1e-7)
    compressed = firth.open(firth.compress("ft").model)
    tolerance = 0.01 * float(np.abs(oracle.vectors_ngrams).max())
    assert compressed.vector("t3wé").vector == pytest.approx(oracle["t3wé"].tolist(), abs=tolerance)
