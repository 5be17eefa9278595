"""tf-idf and LSA, against worked examples, scikit-learn and gensim."""

import numpy as np
import pytest

import firth
from tests.support.document_models import SKY_DOCUMENTS, TITLES, train_on_documents
from tests.support.helpers import make_topic_text


def embed_texts(model, texts):
    return np.array([model.text_vector(text).vector for text in texts])


def compute_cosines(vectors):
    unit_vectors = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    return unit_vectors @ unit_vectors.T


def test_tfidf_matches_worked_example(tmp_path):
    model = train_on_documents(tmp_path, SKY_DOCUMENTS)
    for word, index, weight in [("blue", 0, 0.301), ("sky", 0, 0.151), ("today", 1, 0.201), ("sky", 2, 0.1)]:
        assert model.vector(word).vector[index] == pytest.approx(weight, abs=5e-4)
        text_vector = model.text_vector(SKY_DOCUMENTS[index]).vector
        assert text_vector[model.words.index(word)] == pytest.approx(weight, abs=5e-4)
    assert model.vector("sun").vector[3] == pytest.approx(0.0416, abs=5e-5)


def test_lsa_matches_worked_example(tmp_path):
    model = train_on_documents(tmp_path, TITLES, "lsa", weights="count", dim=2)
    reconstructed = embed_texts(model, ["human", "system", "graph"]) @ embed_texts(model, TITLES).T
    assert reconstructed.round(2).tolist() == [
        [0.16, 0.40, 0.38, 0.47, 0.18, -0.05, -0.12, -0.16, -0.09],
        [0.45, 1.23, 1.05, 1.27, 0.56, -0.07, -0.15, -0.21, -0.05],
        [-0.06, 0.34, -0.15, -0.30, 0.20, 0.31, 0.69, 0.98, 0.85],
    ]
    response = model.similar_documents("human computer interaction", min_score=0.9)
    assert ({hit.id for hit in response.results}, response.unknown) == (set("12345"), ["interaction"])
    assert {hit.word for hit in model.neighbours("trees", 2).results} == {"graph", "minors"}


@pytest.mark.parametrize("weights", ["binary", "count"])
def test_bag_of_words_matches_scikit_learn(tmp_path, weights):
    from sklearn.feature_extraction.text import CountVectorizer

    model = train_on_documents(tmp_path, TITLES, weights=weights)
    expected = CountVectorizer(vocabulary=model.words, binary=weights == "binary").transform(TITLES).toarray()
    assert embed_texts(model, TITLES).tolist() == expected.tolist()
    assert model.vector("system").vector == expected[:, model.words.index("system")].tolist()
    assert model.text_vector("Trees").vector == [word == "trees" for word in model.words]


@pytest.mark.parametrize(
    ("weights", "local_weight"), [("tfidf", float), ("log-tfidf", lambda count: 1 + np.log2(count))]
)
def test_tfidf_matches_gensim_and_lsa_matches_scikit_learn(tmp_path, weights, local_weight):
    from gensim import corpora, matutils, models
    from sklearn.decomposition import TruncatedSVD

    texts = make_topic_text(60).splitlines()
    dictionary = corpora.Dictionary(map(str.split, texts[1:]))
    reference = models.TfidfModel(dictionary=dictionary, wlocal=np.vectorize(local_weight))
    bags = matutils.corpus2dense([reference[dictionary.doc2bow(text.split())] for text in texts], len(dictionary)).T
    reduced = TruncatedSVD(10, algorithm="arpack", random_state=0).fit(bags[1:]).transform(bags)
    for algo, options, vectors in ("tfidf", {}, bags), ("lsa", {"dim": 10}, reduced):
        model = train_on_documents(tmp_path, texts[1:], algo, weights=weights, **options)
        expected = compute_cosines(vectors)
        for row, query in (0, {"text": texts[0]}), (7, {"id": 7}):
            scores = {int(hit.id): hit.score for hit in model.similar_documents(**query, k=100).results}
            related = [index for index in range(1, 60) if index != row and abs(expected[row, index]) > 1e-5]
            assert scores == pytest.approx({index: expected[row, index] for index in related}, abs=1e-4)
            assert list(scores.values()) == sorted(scores.values(), reverse=True)
        before = model.similar_documents(texts[0], 3)
        model.embeddings.algorithm.warm_up()
        assert model.similar_documents(texts[0], 3) == before


def test_lsa_dimension_is_capped_at_rank(tmp_path):
    model = train_on_documents(tmp_path, [*SKY_DOCUMENTS, SKY_DOCUMENTS[0]], "lsa", dim=300)
    assert model.dim == 4
    assert [hit.score for hit in model.similar_documents(id="1", k=1).results] == pytest.approx([1])


def test_invalid_queries_are_rejected(tmp_path, royal_model):
    model = train_on_documents(tmp_path, [f"the {text}" for text in SKY_DOCUMENTS])
    for query, phrase in [
        (lambda: model.similar_documents("sky", id="1"), "exactly one"),
        (lambda: model.similar_documents(id="9"), "no document '9'"),
        (lambda: model.similar_documents("moon"), "knows none"),
        (lambda: model.similar_documents("the"), "do not distinguish between documents"),
        (lambda: model.text_vector("sky", "sif"), "sif does not apply"),
        (royal_model.documents, "stores no documents"),
    ]:
        with pytest.raises(firth.FirthError, match=phrase):
            query()
