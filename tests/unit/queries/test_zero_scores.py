"""Rankings are not padded with results that are unrelated to the query."""

import math

import pytest

from tests.support.text_models import train_on_text

DOCUMENTS = "cat dog\ncat fish\nstock bond\nbond yield\nrain snow\n"


def get_words(response):
    return [hit.word for hit in response.results]


@pytest.mark.parametrize("algo", ["tfidf", "lsa"])
def test_document_search_omits_zero_scores(tmp_path, algo):
    model = train_on_text(tmp_path, DOCUMENTS, algo=algo, min_count=1)
    cat_idf, dog_idf = math.log10(5 / 2), math.log10(5)
    hits = [(hit.id, hit.score) for hit in model.similar_documents(id=1).results]
    assert hits == [("2", pytest.approx(cat_idf**2 / (cat_idf**2 + dog_idf**2), abs=1e-5))]
    assert [hit.id for hit in model.similar_documents("snow", min_score=-1).results] == ["5"]
    assert model.similar_documents(id=5).results == []


@pytest.mark.parametrize(
    "options", [{"algo": "tfidf"}, {"algo": "counts", "context": "line"}, {"algo": "ppmi", "context": "line"}], ids=str
)
def test_sparse_rankings_omit_words_without_a_shared_context(tmp_path, options):
    model = train_on_text(tmp_path, DOCUMENTS, min_count=1, **options)
    assert get_words(model.neighbours("dog")) == ["cat"]
    assert get_words(model.neighbours("dog", metric="dot", exclude_variants=True)) == ["cat"]
    assert get_words(model.neighbours("dog", allow=["rain", "bond"])) == []
    assert [get_words(item.answer) for item in model.neighbours_batch(["dog", "rain"]).items] == [["cat"], ["snow"]]
    for method in ("3cosadd", "3cosmul"):
        assert set(get_words(model.analogy("stock", "dog", "rain", method=method))) == {"cat", "snow"}
    assert model.synonyms(words=["dog"], min_score=0).synonyms == {"dog": ["cat"]}
    assert [point.word for point in model.map("dog").points] == ["dog", "cat"]


def test_a_sparse_word_without_neighbours_has_a_map(tmp_path):
    model = train_on_text(tmp_path, DOCUMENTS + "alone\n", algo="tfidf", min_count=1)
    for method in ("pca", "tsne"):
        assert [point.word for point in model.map("alone", method=method).points] == ["alone"]
