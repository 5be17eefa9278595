"""The parts of adaptation that need no torch: pairs, sampling, table layouts and errors."""

import sys

import numpy as np
import pytest

import firth
from firth.errors import TrainingError
from firth.operations.indexer.adaptation.pairs import read_pairs
from firth.operations.indexer.adaptation.sample import TextSample
from firth.operations.indexer.adaptation.tables import read_token_vectors, replace_token_vectors
from firth.operations.indexer.file_sources import ReadOptions
from firth_store.pieces import PieceSettings, PieceTable
from tests.support.topic_records import VOCABULARY, import_topic_encoder, make_topic_records


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    return import_topic_encoder(tmp_path_factory.mktemp("adaptation"))


def list_pairs(pairs, directory):
    return [pair[:2] for pair in read_pairs(pairs, "sku", ReadOptions(None, "utf-8", None, directory))]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("pairs.csv", 'query,id\n"red, large",7\nblue,A1\n'),
        ("pairs.csv", "\ufeffClicks in May\r\n\r\nSKU;Query\r\n7;red,  large\r\nA1; blue\r\n"),
        ("pairs.tsv", "query\tid\tscore\nred, large\t7\t2\nred\t8\t0\nblue\tA1\t1\n"),
        ("pairs.jsonl", '{"query": "red, large", "id": 7}\n{"query": "blue", "_id": "A1", "relevant": true}\n'),
    ],
)
def test_pair_files_give_the_same_pairs(tmp_path, name, content):
    (tmp_path / name).write_bytes(content.encode())
    assert list_pairs(tmp_path / name, tmp_path) == [("red, large", "7"), ("blue", "A1")]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"pairs": [("a", 1), ("b", "x"), ("c", "y")]},
            r"item 2: no record has the id 'x' \(unknown ids in `pairs`: 2",
        ),
        ({"pairs": [{"question": "a", "id": 1}]}, "needs the fields 'query' and 'id', found 'question', 'id'"),
        ({"pairs": [(" ", 1)]}, "item 1: the query is empty"),
        ({"pairs": [("a", None)]}, "item 1: the id is empty"),
        ({"pairs": [{"query": "a", "id": 1, "label": "good"}]}, "the relevance is 'good'"),
        ({"pairs": [{"query": "a", "id": 1, "score": "NaN"}]}, "the relevance is 'NaN'"),
        ({"pairs": []}, "has no relevant pair"),
        ({"pairs": {"a": 1}}, "is of type dict"),
        ({"pairs": [("a", 1)], "adapt": False}, "Add `adapt=True`"),
        ({"seed": -1}, "`seed` is -1"),
        ({"device": "tpu"}, "`device`"),
        ({"model": None, "vector_field": "vector"}, "the records have their own vectors"),
    ],
)
def test_invalid_options_publish_nothing(encoder, options, message):
    store = encoder.version.store_root
    with pytest.raises(firth.InputError, match=message):
        firth.index(make_topic_records(5), "invalid", store=store, **{"model": encoder, "adapt": True, **options})
    assert not (store / "invalid").exists()


def test_word_model_is_refused(tmp_path):
    firth.publish("words", ["a", "b"], np.eye(2, dtype=np.float32), store=tmp_path)
    with pytest.raises(firth.InputError, match="words@1 encodes texts with word vectors"):
        firth.index(make_topic_records(5), "shop", model="words", adapt=True, store=tmp_path)


def test_missing_extra_gives_the_install_command(encoder, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(firth.FirthError, match=r"pip install '\.\[train\]'"):
        firth.index(make_topic_records(5), "shop", model=encoder, adapt=True)


def test_failed_trainer_publishes_nothing(encoder, monkeypatch):
    monkeypatch.setattr("firth.operations.indexer.adaptation.child_process._TRAINER_MODULE", "no_such_module")
    with pytest.raises(TrainingError, match=r"exit status 1.*No module named no_such_module"):
        firth.index(make_topic_records(), "failed", model=encoder, adapt=True)
    assert not (encoder.version.store_root / "failed").exists()


@pytest.mark.parametrize("texts", [[""], VOCABULARY, ["bam ban bap bar"] * 200], ids=["empty", "short", "duplicates"])
def test_too_little_text_leaves_the_encoder_unchanged(encoder, caplog, texts):
    records = [{"id": index, "text": text} for index, text in enumerate(texts)]
    model = firth.index(records, "tiny", model=encoder, adapt=True, pairs=[("bam", 0)])
    assert not model.report.adaptation.applied
    assert "needs 100 distinct passages" in caplog.text
    assert "at least 50 distinct queries" in caplog.text
    np.testing.assert_array_equal(model.encode(VOCABULARY), encoder.encode(VOCABULARY))


def test_bounded_sample_is_a_prefix_of_the_whole_order():
    texts = list(map(str, range(500)))
    whole, bounded = TextSample(1_000, seed=3), TextSample(10, seed=3)
    whole.add_texts(texts)
    bounded.add_texts(texts[::-1] * 2)
    assert sorted(whole.list_texts()) == sorted(texts)
    assert bounded.list_texts() == whole.list_texts()[:10]


@pytest.mark.parametrize("dtype", ["float32", "float16", "int8"])
@pytest.mark.parametrize("has_weights", [False, True])
@pytest.mark.parametrize("has_mapping", [False, True])
def test_replacing_vectors_changes_only_those_tokens(dtype, has_weights, has_mapping):
    rng = np.random.default_rng(0)
    table = PieceTable(
        b"",
        rng.normal(0, 20, (4 if has_mapping else 8, 6)).astype(dtype),
        PieceSettings(max_length=None, normalize=True),
        rng.uniform(0.1, 2, 8).astype(np.float32) if has_weights else None,
        np.array([0, 0, 1, 1, 2, 2, 3, 3]) if has_mapping else None,
    )
    all_ids, token_ids = np.arange(8), np.array([0, 1, 4])
    expected = read_token_vectors(table, all_ids)
    expected[token_ids] = rng.normal(size=(3, 6)) * [[1e5], [0], [1e-3]]
    replaced = replace_token_vectors(table, token_ids, expected[token_ids])
    assert (replaced.vectors.dtype, len(replaced.vectors)) == (dtype, 6 if has_mapping else 8)
    errors = np.abs(read_token_vectors(replaced, all_ids) - expected).max(axis=1)
    assert (errors <= np.abs(expected).max(axis=1) / 250).all()
    assert not np.delete(errors, token_ids).any()
