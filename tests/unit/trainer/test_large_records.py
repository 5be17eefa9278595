"""Oversized records are parsed in chunks: with the same result, in bounded memory, and up to a size limit."""

import csv
import io
import json
import tracemalloc
from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from firth import InputError
from firth.corpus.json_reader import JsonReader
from firth_store.formats import chunked
from firth_store.formats.chunked import iterate_batches, iterate_chunks, split_lines
from firth_store.formats.delimited.streaming import stream_table
from firth_trainer.corpus import blocks
from tests.support.corpora import encode_parquet, format_page, get_document_ids, read_content

IO_BUFFER_BYTES = 4 << 20


def split_evenly(text, size):
    return [text[start : start + size] for start in range(0, len(text), size)]


def materialise_value(value):
    if isinstance(value, str):
        return "".join(iterate_chunks(value))
    if isinstance(value, list):
        return [materialise_value(element) for batch in iterate_batches(value) for element in batch]
    return {key: materialise_value(member) for key, member in value.items()} if isinstance(value, dict) else value


@given(st.lists(st.text("ab\n", max_size=4), max_size=8), st.booleans())
def test_lines_do_not_depend_on_chunk_boundaries(chunks, as_records):
    with mock.patch.object(chunked, "CHUNK_CHARACTERS", 2):
        assert list(map(materialise_value, split_lines(chunks, as_records))) == "".join(chunks).splitlines(as_records)


JSON_TEXT = st.text('a ,"\\\né😀]', max_size=60)
JSON_RECORDS = st.lists(
    st.fixed_dictionaries(
        {"text": JSON_TEXT | st.lists(JSON_TEXT | st.integers(-999, 999)), "id": st.integers(0, 999)}
    ),
    max_size=3,
)


@given(JSON_RECORDS, st.booleans(), st.booleans(), st.sampled_from([None, 1]), st.integers(1, 16))
def test_chunked_json_equals_the_standard_decoder(records, is_array, ensure_ascii, indent, size):
    values = [records] if is_array else records
    text = "\n".join(json.dumps(value, ensure_ascii=ensure_ascii, indent=indent) for value in values)
    with mock.patch.object(chunked, "CHUNK_CHARACTERS", 16):
        parsed = JsonReader(split_evenly(text, size), lambda key: True).read_records(is_json_lines=False)
        assert [materialise_value(value) for _, value in parsed] == records


@pytest.mark.parametrize("text", ["\\" * 41, "😀" * 21, "\ud83da" * 9, 'é\\u"' * 9], ids=range(4))
def test_escapes_may_cross_any_chunk_boundary(monkeypatch, text):
    monkeypatch.setattr(chunked, "CHUNK_CHARACTERS", 16)
    for padding in range(13):
        encoded = json.dumps(expected := "a" * padding + text)
        [(_, value)] = JsonReader(encoded, bool).read_records(is_json_lines=True)
        assert materialise_value(value) == expected
        with pytest.raises(InputError, match="Unterminated string"):
            list(JsonReader(encoded[:-1], bool).read_records(is_json_lines=True))


@given(st.lists(st.lists(st.text('aaaa ,"\né', max_size=30), min_size=2, max_size=2), max_size=4), st.integers(1, 16))
def test_chunked_csv_equals_the_standard_reader(cell_pairs, size):
    rows = [[str(index), *(f"a{cell}" for cell in cells)] for index, cells in enumerate(cell_pairs)]
    csv.writer(file := io.StringIO(), lineterminator="\n").writerows([["id", "text", "b"], *rows])
    with mock.patch.object(chunked, "CHUNK_CHARACTERS", 16):
        lines = split_lines(split_evenly(file.getvalue(), size), as_records=True)
        _, parsed = stream_table(lines, "text", uses_quoting=True, returns_chunks=True)
        assert [materialise_value(row.cells) for row in parsed] == rows


def format_records(suffix, text):
    """A file with `text` between two short records."""
    texts = ["first record", text, "last record"]
    if suffix == "parquet":
        return encode_parquet(text=texts)
    if suffix == "jsonl":
        return "".join(json.dumps({"text": record_text}, ensure_ascii=False) + "\n" for record_text in texts)
    if suffix == "wiki":
        return "".join(format_page(index, "a", record_text) for index, record_text in enumerate(texts, 1))
    template = {"txt": "{1}\n", "csv": '{0},"{1}"\n', "tsv": "{0}\t{1}\n"}[suffix]
    header = {"txt": "", "csv": "id,text\n", "tsv": "id\ttext\n"}[suffix]
    return header + "".join(template.format(index, record_text) for index, record_text in enumerate(texts, 1))


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(chunked, "CHUNK_CHARACTERS", 4096)
    monkeypatch.setattr(blocks, "BLOCK_CHARACTERS", 4096)


def measure_peak_bytes(function):
    tracemalloc.start()
    try:
        return function(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(("separator", "algo"), [(" ", "tfidf"), (",", "sgns")])
@pytest.mark.parametrize("suffix", ["txt", "jsonl", "csv", "tsv", "parquet", "wiki"])
@pytest.mark.usefixtures("small_chunks")
def test_peak_memory_is_a_small_multiple_of_the_record(tmp_path, suffix, separator, algo):
    text = separator.join(["internationalisation", "😀", "étonnamment", "a" * 400, ""]) * 4_000
    content = format_records(suffix, text)
    name = f"a.{suffix}"
    read_content(tmp_path, format_records(suffix, "warm up"), name, algo=algo)
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    corpus, peak_bytes = measure_peak_bytes(lambda: read_content(tmp_path, None, name, algo=algo))
    assert (corpus.token_count, len(corpus.words)) == (16_004, 7)
    assert len(corpus.ids) == corpus.token_count + 3  # The record is one context.
    assert peak_bytes < IO_BUFFER_BYTES + 3 * len(text)


@pytest.mark.parametrize("suffix", ["jsonl", "parquet"])
@pytest.mark.usefixtures("small_chunks")
def test_a_long_token_list_is_one_context(tmp_path, suffix):
    tokens = ["A, b", "c", "D/e"] * 3_000
    content = encode_parquet(text=[tokens]) if suffix == "parquet" else json.dumps({"other": tokens, "Text": tokens})
    corpus = read_content(tmp_path, content, f"a.{suffix}")
    assert [corpus.words[word_id] for word_id in corpus.ids[:-1]] == tokens


@pytest.mark.parametrize(("contexts", "text"), [("line", "Red apple.\n"), ("sentence", "Red apple. ")])
@pytest.mark.usefixtures("small_chunks")
def test_a_long_record_is_divided_into_documents(tmp_path, contexts, text):
    corpus = read_content(tmp_path, format_records("csv", text * 1_000), "a.csv", algo="tfidf", contexts=contexts)
    assert get_document_ids(corpus)[-2] == ("2:1000" if contexts == "line" else "2:1:1000")


@pytest.mark.usefixtures("small_chunks")
def test_a_stray_quote_in_a_large_tsv_does_not_start_a_long_record(tmp_path):
    rows = ['"Never again', *["plain row"] * 1_000, 'it is 27"']
    content = "id\ttext\n" + "".join(f"{index}\t{text}\n" for index, text in enumerate(rows))
    assert len(read_content(tmp_path, content, "a.tsv", algo="tfidf").documents.ids) == len(rows)


@pytest.mark.parametrize(
    ("suffix", "unit"),
    [*((suffix, "word ") for suffix in ["jsonl", "csv", "tsv", "parquet", "wiki"]), ("csv", "word\n")],
)
@pytest.mark.usefixtures("small_chunks")
def test_a_record_over_the_limit_is_rejected(tmp_path, monkeypatch, suffix, unit):
    monkeypatch.setattr(chunked, "MAX_RECORD_CHARACTERS", 20_000)
    with pytest.raises(InputError, match=r"(line|row) \d: the record has over 20,000 characters"):
        read_content(tmp_path, format_records(suffix, unit * 5_000), f"a.{suffix}")
