"""Lists of tokens in a corpus are kept as written, and queries find them as written."""

import csv
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import firth
from firth_trainer.config.registry import parse_options
from firth_trainer.corpus.corpus import read_corpus
from firth_trainer.corpus.encoder import CorpusEncoder
from firth_trainer.corpus.interner import END_OF_CONTEXT
from firth_trainer.numba_utils.constants import LINE_BREAK
from tests.support.corpora import BASKETS, encode_parquet, format_json_lines, get_document_ids, read_content
from tests.support.thread_group import run_on_ranks


def get_token_lists(corpus):
    token_lists = [[]]
    for word_id in corpus.ids.tolist():
        if word_id == LINE_BREAK:
            token_lists.append([])
        else:
            token_lists[-1].append(corpus.words[word_id])
    return token_lists[:-1]


@pytest.mark.parametrize("contexts", ["line", "sentence", "document"])
@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", format_json_lines([None, *BASKETS, []])),
        ("b.jsonl", "\n".join(map(json.dumps, BASKETS))),
        ("a.txt", "\n".join(map(json.dumps, BASKETS))),
        ("a.json", json.dumps(BASKETS, indent=2)),
        ("b.json", json.dumps([{"text": basket} for basket in BASKETS])),
        ("a.parquet", encode_parquet(text=[*BASKETS, None])),
    ],
    ids=lambda value: value if len(value) < 12 else "",
)
def test_tokens_are_kept_as_written(tmp_path, name, content, contexts):
    assert get_token_lists(read_content(tmp_path, content, name, contexts=contexts)) == BASKETS


def test_integers_are_tokens_and_missing_elements_are_skipped(tmp_path):
    expected = [["7", "-3", str(2**60 + 1)], ["7", "8"]]
    content = format_json_lines([[7, -3, 2**60 + 1], [7.0, None, "", float("nan"), "8"]])
    assert get_token_lists(read_content(tmp_path, content, "a.jsonl")) == expected
    content = encode_parquet(text=[[7, -3, 2**60 + 1], [7, None, 8]])
    assert get_token_lists(read_content(tmp_path, content, "a.parquet")) == expected


def test_token_lists_are_documents(tmp_path):
    corpus = read_content(tmp_path, format_json_lines([BASKETS[0], None, *BASKETS[1:]]), "a.jsonl", algo="tfidf")
    assert (get_document_ids(corpus), get_token_lists(corpus)) == (["1", "3", "4"], BASKETS)


@pytest.mark.parametrize(
    "format_list",
    [repr, json.dumps, lambda tokens: "[" + "\n ".join(map(repr, tokens)) + "]"],
    ids=["list", "json", "array"],
)
def test_lists_in_csv_cells_are_tokens(tmp_path, format_list):
    baskets = [*BASKETS, ["it's", 'a "b"', "😀"]]
    content = io.StringIO()
    csv.writer(content).writerows([["id", "text"], *enumerate(map(format_list, [*baskets, []]))])
    corpus = read_content(tmp_path, content.getvalue(), "a.csv")
    assert get_token_lists(corpus) == baskets
    assert corpus.is_tokenized


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"case": "lower"}, ["the", "ab-1/x", "tea_pot"]),
        ({"stop_words": ["the"]}, ["AB-1/X", "Tea_Pot"]),
        ({"split_lists": True}, ["the", "ab", "1", "x", "tea", "pot"]),
    ],
)
def test_text_options_apply_only_when_given(tmp_path, options, expected):
    content = format_json_lines([["The", "AB-1/X", "Tea Pot"]])
    assert get_token_lists(read_content(tmp_path, content, "a.jsonl", **options)) == [expected]


def test_texts_and_token_lists_may_be_mixed(tmp_path):
    corpus = read_content(tmp_path, format_json_lines(["A-b c", ["A-b", "c"], "A-b"]), "a.jsonl")
    assert get_token_lists(corpus) == [["a", "b", "c"], ["A-b", "c"], ["a", "b"]]
    assert not corpus.is_tokenized


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (["This is a whole sentence.", "And here is another one."], "resemble sentences.*`split_lists=True`"),
        (["a" * 1001], "over 1,000 characters"),
        (["a\0b"], "NUL"),
        (["\ud83d"], "surrogate"),
        ([0.5], "line 1: 'text' has type list of float"),
        ([True], "list of bool"),
        ([["a"]], "list of list"),
    ],
)
def test_lists_that_are_not_tokens_are_rejected(tmp_path, value, message):
    with pytest.raises(firth.InputError, match=message):
        read_content(tmp_path, format_json_lines([value]), "a.jsonl")


def test_ranks_partition_token_lists(tmp_path):
    (path := tmp_path / "a.jsonl").write_text(format_json_lines(BASKETS * 7))

    def read_shard(process_group):
        (scratch := tmp_path / str(process_group.rank)).mkdir()
        return get_token_lists(read_corpus([path], parse_options({}), scratch, process_group=process_group))

    shards = run_on_ranks(3, read_shard)
    assert all(shards)
    assert [basket for shard in shards for basket in shard] == BASKETS * 7


@given(st.lists(st.lists(st.text("a \né", max_size=10), max_size=6), max_size=4), st.sampled_from([0, 1 << 20]))
def test_encoder_round_trips_token_blocks(token_blocks, memory):
    encoder = CorpusEncoder(firth.Tokenizer(), memory)
    for block in token_blocks * 2:
        ids = encoder.encode(block)
        words = iter(encoder.words.get_strings(ids[ids != LINE_BREAK]))
        assert [END_OF_CONTEXT if word_id == LINE_BREAK else next(words) for word_id in ids] == block
