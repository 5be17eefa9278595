"""BM25 and hybrid search. bm25s is the oracle for BM25."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import firth
from firth.collection import bm25
from firth.collection.collection import open_collection
from firth.collection.lexical import analysis, postings
from tests.support.record_collections import import_encoder, index_records, make_records


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    directory = tmp_path_factory.mktemp("lexical")
    return import_encoder(directory / "store", directory / "model")


def list_terms(text, language=None):
    analyzer = analysis.Analyzer(analysis.create_settings(language))
    chunks = analysis.normalize_ascii(text).split()
    return [analyzer.reduce_word(word) for chunk in chunks for word in analyzer.split_chunk(chunk)]


def index_texts(encoder, texts, **options):
    return index_records(encoder, [{"id": f"r{row}", "text": text} for row, text in enumerate(texts)], **options)


def search_scores(model, text, **options):
    return {hit.id: hit.score for hit in model.search(text, **options).results}


@pytest.mark.parametrize(
    ("text", "language", "expected"),
    [
        ("The Kettles, and Ann's boiling!", None, "kettl ann boil"),
        ("Ann’s CAFÉ in Zu\u0308rich", None, "ann cafe zurich"),
        ("XJ-900/b xj900 3.14", None, "xj 900 b xj900b xj 900 xj900 3.14"),
        ("C++ c# U.S.A. state-of-the-art", None, "c++ c# usa state art"),
        ("東京タワー 🍕", None, "東 京 タ ワ ー 東京 京タ タワ ワー 🍕"),
        ("किताब", "none", "किताब"),
        ("the kettles", "none", "the kettles"),
        ("las canciones", "es", "las cancion"),
    ],
)
def test_terms(text, language, expected):
    assert list_terms(text, language) == expected.split()


@given(st.text(st.characters(exclude_categories=["Cs"]) | st.sampled_from("aZ1-./' "), max_size=30))
def test_any_text_has_nonempty_terms_whatever_surrounds_it(text):
    terms = list_terms(text)
    assert all(terms)
    assert list_terms(f"king {text}\nqueen") == ["king", *terms, "queen"]


def test_bm25_worked_example(encoder):
    model = index_texts(encoder, ["king king queen", "the queen", "cat", "dog cat river"])
    # N = 4 and the mean length is 2. For "king": idf = ln(1 + 3.5 / 1.5), tf = 2, and the length is 3.
    expected = np.log(1 + 3.5 / 1.5) * 2 / (2 + 1.2 * (0.25 + 0.75 * 3 / 2))
    assert search_scores(model, "Kings", mode="lexical") == {"r0": pytest.approx(expected)}
    assert search_scores(model, "the zebra", mode="lexical") == {}


@pytest.mark.slow
def test_bm25_equals_bm25s(encoder, monkeypatch):
    import bm25s

    monkeypatch.setattr(postings, "_MAX_CACHED_CHUNKS", 5)
    monkeypatch.setattr(bm25, "_MIN_CACHE_BYTES", 20_000)
    monkeypatch.setattr(bm25, "_CACHE_BYTES_PER_ROW", 0)
    records = make_records(3_000)
    model, oracle = index_records(encoder, records), bm25s.BM25(k1=1.2, b=0.75, method="lucene")
    oracle.index([list_terms(record["text"]) for record in records], show_progress=False)
    for record in records[:20]:
        scores = oracle.get_scores(list_terms(record["text"]))
        for genre in (None, "Drama"):
            allowed = [row for row, other in enumerate(records) if genre in (None, other["genre"])]
            actual = search_scores(model, record["text"], mode="lexical", filter=genre and {"genre": genre})
            assert list(actual.values()) == pytest.approx(np.sort(scores[allowed])[:-11:-1], rel=1e-5)
            assert list(actual.values()) == pytest.approx([scores[int(key[1:])] for key in actual], rel=1e-5)


def test_hybrid_score_follows_the_documented_formula(encoder):
    records, text = make_records(15), "the king and a dog"
    model = index_records(encoder, records)
    lexical = search_scores(model, text, mode="lexical", k=15)
    lexical = np.array([lexical.get(record["id"], 0) for record in records]) / max(lexical.values())
    vectors, query = encoder.encode([record["text"] for record in records]), encoder.encode(text)
    first_scores = (vectors @ query + lexical) / 2
    best = np.argsort(-first_scores)[:10]
    moved = query + np.average(vectors[best], axis=0, weights=np.exp(first_scores[best] / 0.1))
    expected = (vectors @ moved / np.linalg.norm(moved) + lexical) / 2
    expected = {record["id"]: score for record, score in zip(records, expected, strict=True)}
    assert search_scores(model, text, k=15) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("mode", ["lexical", "hybrid"])
def test_updated_collection_ranks_like_a_fresh_one(encoder, mode):
    records, changes = make_records(1_200, long_every=300), make_records(40, seed=1, long_every=20)
    deleted = [f"r{row}" for row in range(100, 160)]
    updated = firth.index(changes, parent=index_records(encoder, records), delete=deleted)
    assert len(open_collection(updated.embeddings).segments) == 2
    fresh = index_records(encoder, [*records[160:], *records[40:100], *changes], "fresh")
    for record in [*changes[1:8], *records[100:104]]:
        for options in ({}, {"filter": {"year": {"$lt": 1984}}}, {"k": 50}):
            actual, expected = (
                model.search(record["text"], mode=mode, **options).results for model in (updated, fresh)
            )
            assert [(hit.id, hit.passage) for hit in actual] == [(hit.id, hit.passage) for hit in expected]
            assert [hit.score for hit in actual] == pytest.approx([hit.score for hit in expected], abs=1e-5)
            assert len(actual) >= 10


@pytest.mark.parametrize("query", ["XJ-900", "xj900", "a part for the XJ 900", "ΩΜΕΓΑ"])
def test_default_search_finds_a_code_or_name_and_its_passage(encoder, query):
    records = make_records(200, long_every=50)
    records[50]["text"] += " The king has XJ-900 of Ωμεγα."
    [hit, *_] = index_records(encoder, records).search(query, mode="lexical").results
    assert hit.id == "r50"
    assert "XJ-900" in hit.passage
    assert "r50" in search_scores(firth.open("shop", encoder.version.store_root), query, k=3)


def test_hybrid_search_fills_k_from_the_dense_ranking(encoder):
    model = index_texts(encoder, ["king", "queen", "cat", "😀"])
    assert list(search_scores(model, "king"))[:1] == ["r0"]
    assert search_scores(model, "king").keys() == {"r0", "r1", "r2"}
    assert search_scores(model, "😀") == {"r3": 0.5}  # The encoder has no token for it.
    assert search_scores(model, "🍕") == {}


def test_indexed_word_is_found_after_the_stemmer_changes(encoder, monkeypatch):
    ref = index_texts(encoder, ["international king", "queen"]).ref
    monkeypatch.setattr(analysis, "create_stemmer", lambda language, cache_size: lambda word: word[:3])
    assert list(search_scores(firth.open(ref, encoder.version.store_root), "international", mode="lexical")) == ["r0"]


def test_records_without_any_term_are_indexed(encoder):
    model = index_texts(encoder, ["the", "of a"])
    open_collection(model.embeddings).check_files()
    assert search_scores(model, "king", mode="lexical") == {}
    assert next(iter(search_scores(model, "the"))) == "r0"
