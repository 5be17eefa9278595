"""`firth.index` on Python records: fields, ids, encoders, passages and the user's own vectors."""

import numpy as np
import pytest

import firth
from firth.collection.collection import open_collection
from firth.operations.indexer.passages import MAX_PASSAGE_TOKENS, split_passages
from tests.support.algorithm_store import SAMPLE_TEXT, algorithm_store  # noqa: F401
from tests.support.record_collections import import_encoder, make_text, read_records
from tests.support.static_models import save_static_model


@pytest.fixture
def encoder(store, tmp_path):
    return import_encoder(store.root, tmp_path / "encoder")


def get_segment(model):
    (segment,) = open_collection(model.embeddings).segments
    return segment


def test_stores_selected_fields_and_reports_the_others(encoder, caplog):
    records = [
        {"SKU": "007", "title": "King", "body": "the cat", "meta": {"year": 1990, "secret": "x"}, "cost": 3},
        {"SKU": 7.0, "title": None, "body": ["dog", 12], "meta": {"year": 2001}},
    ]
    shop = firth.index(
        iter(records), "shop", model="encoder", id_field="sku", text_field=["title", "body"], field="meta.year"
    )
    assert read_records(shop) == {
        "007": {"title": "King", "body": "the cat", "meta.year": 1990},
        "7": {"body": "dog 12", "meta.year": 2001},
    }
    np.testing.assert_allclose(get_segment(shop).vectors, encoder.encode(["King the cat", "dog 12"]), atol=1e-6)
    assert shop.report.omitted_fields == ["cost"]
    assert "not stored: 'cost'" in caplog.text
    assert repr(firth.open("shop")) == "<firth.Model shop@1: 2 records x 16>"


def test_reads_data_frames(encoder):
    pandas, pyarrow = pytest.importorskip("pandas"), pytest.importorskip("pyarrow")
    columns = {"id": [2**60 + 1, 2], "text": ["king", None], "year": [1990, None]}
    expected = {str(2**60 + 1): {"text": "king", "year": 1990}, "2": {}}
    for frame in pandas.DataFrame(columns).convert_dtypes().set_index("id"), pyarrow.table(columns):
        assert read_records(firth.index(frame, "shop", model=encoder, field="year")) == expected


def test_numbers_records_without_ids_and_says_so(encoder, caplog):
    records = [{"sku": "a", "text": "king"}, {"sku": "b", "text": " "}, {"sku": "c", "text": "dog"}]
    assert list(read_records(firth.index(records, "shop", model=encoder))) == ["1", "3"]
    assert "numbered from 1" in caplog.text


@pytest.mark.parametrize(
    ("records", "options", "message"),
    [
        ([], {}, "no records"),
        ([{"id": 7, "text": "a"}, {"id": "7", "text": "b"}], {}, "record 2: the id '7' is a duplicate .* record 1"),
        ([{"id": 1, "text": "a"}, {"text": "b"}], {}, "record 2: found no id"),
        ([{"text": "a"}], {"id_field": "sku"}, "record 1: found no id in the field 'sku'"),
        ([{"id": [1], "text": "a"}], {}, "record 1: the id is a list"),
        ([{"id": 1e17, "text": "a"}], {}, "lost digits"),
        ([{"id": 1, "body": "a"}], {}, "no field 'text'; found 'id', 'body'"),
        ([{"id": 1, "text": {"a": 1}}], {}, "record 1: 'text' has type dict"),
        ([{"id": 1, "text": "a"}], {"field": "yaer"}, "No record has the field 'yaer'"),
        ([{"id": 1, "text": "a", "n": 1}, {"id": 2, "text": "a", "n": "x"}], {"field": "n"}, "`records`: .*'n'.*'2'"),
        (["the king", "a dog"], {}, "'the king' does not exist"),
        ({"id": 1, "text": "a"}, {}, "Put a single record in a list"),
        ([{"id": 1, "text": "a"}], {"model": None}, "Set `model`"),
        ([{"id": 1, "text": "a"}], {"name": "encoder"}, "'encoder' is a model"),
    ],
)
def test_rejects_invalid_records(encoder, store, records, options, message):
    with pytest.raises(firth.InputError, match=message):
        firth.index(records, **{"name": "shop", "model": encoder, **options})
    assert store.list_names() == ["encoder"]
    assert not any(store.ensure_scratch_directory().iterdir())


def test_normalises_own_vectors():
    vectors = [[3, 4], np.array([0, 1e-30], np.float32), "[1e300 0.]"]
    shop = firth.index([{"id": index, "v": v} for index, v in enumerate(vectors)], "shop", vector_field="v")
    np.testing.assert_allclose(get_segment(shop).vectors, [[0.6, 0.8], [0, 1], [1, 0]])
    assert [hit.id for hit in shop.search(vector=[1, 0], k=2).results] == ["2", "0"]
    with pytest.raises(firth.UnsupportedQueryError):
        shop.encode("king")


@pytest.mark.parametrize(
    ("vector", "message"),
    [
        ([1, 2, 3], "has 3 numbers, expected 2"),
        (None, "is missing"),
        ([0, 0], "all zeros"),
        ([1, float("nan")], "NaN"),
        ([[1], [1, 2]], "flat list"),
        ([1, "2"], "flat list"),
        ([1, True], "flat list"),
        ("[1. ... 2.]", "abbreviated"),
    ],
)
def test_rejects_invalid_vectors(vector, message):
    with pytest.raises(firth.InputError, match=f"record 2: 'v' .*{message}"):
        firth.index([{"id": 1, "v": [1, 2]}, {"id": 2, "v": vector}], "shop", vector_field="v")


def test_text_of_512_tokens_has_the_vector_of_the_whole_text(encoder, tmp_path):
    text = " ".join(["doctor"] * 500 + ["river"] * 12)
    oracle = save_static_model(tmp_path / "oracle")
    expected = oracle.encode([text], max_length=None)
    assert abs(expected - oracle.encode([text])).max() > 1e-3  # By default, model2vec cuts it by characters.
    shop = firth.index([{"id": 1, "text": text}, {"id": 2, "text": f"{text} cat"}], "shop", model=encoder)
    assert get_segment(shop).passage_starts.tolist() == [0, 1, 3]
    np.testing.assert_allclose(get_segment(shop).vectors[:1], expected, atol=1e-6)


def test_long_text_is_split_between_sentences(encoder, tmp_path):
    text = make_text(np.random.default_rng(0), 1_500)
    segment = get_segment(firth.index([{"id": 1, "text": text}], "shop", model=encoder))
    passages = list(map(segment.get_passage, range(segment.passage_count)))
    assert " ".join(passages) == text
    assert [passage[-1] for passage in passages] == ["."] * 4
    expected = save_static_model(tmp_path / "oracle").encode(passages, max_length=None)
    np.testing.assert_allclose(segment.vectors, expected, atol=1e-6)


@pytest.mark.parametrize("unit", ["word ", "北京大学的学生", "สวัสดีครับ", "x", "😀 a. B", "今天下雨。"])
def test_passages_partition_any_script(unit):
    def count_characters(texts):
        return list(map(len, texts))

    text = unit * 700
    passages = [text[start:stop] for start, stop in split_passages(text, count_characters)]
    assert "".join(passages) == text
    assert MAX_PASSAGE_TOKENS / 4 < min(map(len, passages)) <= max(map(len, passages)) <= MAX_PASSAGE_TOKENS


@pytest.mark.usefixtures("algorithm_store")
@pytest.mark.parametrize(
    "name", ["sgns", "lsa", "doc2vec", "nnlm", pytest.param("elmo", marks=pytest.mark.slow), "sense2vec"]
)
def test_carries_only_the_encoder_of_any_model(name, tmp_path):
    expected = firth.open(name).encode([SAMPLE_TEXT])
    shop = firth.index([{"id": 1, "text": SAMPLE_TEXT}], "shop", model=name)
    roles = {file.partition(".")[0] for file in shop.version.manifest.files}
    assert roles.isdisjoint({"ids", "excerpts", "documents", "index", "tree", "input"})
    firth.push(tmp_path / "remote", "shop")
    assert not firth.pull(tmp_path / "remote", store=tmp_path / "replica").failed
    replica = firth.open("shop", tmp_path / "replica")
    assert replica.encode([SAMPLE_TEXT]).tolist() == expected.tolist()
    assert replica.search(SAMPLE_TEXT, mode="dense").results[0].score == pytest.approx(1)


@pytest.mark.usefixtures("algorithm_store")
@pytest.mark.parametrize(("name", "message"), [("tfidf", "sparse text vectors"), ("ngram", "cannot embed a text")])
def test_rejects_models_without_dense_text_vectors(name, message):
    with pytest.raises(firth.InputError, match=message):
        firth.index([{"id": 1, "text": SAMPLE_TEXT}], "shop", model=name)
