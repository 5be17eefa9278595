"""Reading corpus files into a vocabulary and token ids."""

import bz2
import gzip
import hashlib
import json
import lzma
import os
import tempfile
import threading
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from firth import InputError, Tokenizer
from firth.corpus.files import find_files
from firth_trainer.config.options import TrainingOptions
from firth_trainer.corpus import blocks
from firth_trainer.corpus.corpus import read_corpus
from firth_trainer.corpus.encoder import CorpusEncoder
from firth_trainer.corpus.interner import Interner
from firth_trainer.corpus.word_counter import WordCounter
from firth_trainer.numba_utils.constants import LINE_BREAK
from tests.support.corpora import encode_parquet, get_corpus_lines
from tests.support.text_strategies import EDGE_CASE_TEXT

TEXT = "The café, the cat.\n\nA rare cat's café\nthe cat"
EXPECTED_LINES = [["the", "café", "the", "cat"], ["café"], ["the", "cat"]]


def read_path(path, **options):
    with tempfile.TemporaryDirectory(dir=path.parent) as directory:
        return read_corpus(
            find_files([path], path / "store"), TrainingOptions(**{"min_count": 2} | options), Path(directory)
        )


@pytest.mark.parametrize(
    ("name", "content", "options"),
    [
        ("plain.txt", TEXT.encode(), {}),
        ("windows.txt", TEXT.replace("\n", "\r\n").encode("utf-8-sig"), {}),
        ("mac.txt", TEXT.replace("\n", "\r").encode(), {}),
        ("bom.txt", TEXT.encode("utf-8-sig"), {"encoding": "UTF8"}),
        ("wide.txt", TEXT.encode("utf-16"), {"encoding": "utf-16"}),
        ("latin.txt", TEXT.encode("cp1252"), {"encoding": "cp1252"}),
        ("text.GZ", gzip.compress(TEXT.encode(), mtime=0), {}),
        ("text.bz2", bz2.compress(TEXT.encode()), {}),
        ("text.txt.xz", lzma.compress(TEXT.encode()), {}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_encodings_line_endings_and_compression_give_the_same_corpus(tmp_path, name, content, options):
    (tmp_path / name).write_bytes(content)
    corpus = read_path(tmp_path / name, **options)
    assert get_corpus_lines(corpus) == EXPECTED_LINES
    assert list(zip(corpus.words, corpus.counts.tolist(), strict=True)) == [("the", 3), ("café", 2), ("cat", 2)]
    assert corpus.token_count == 10
    assert [dict(source) for source in corpus.sources] == [
        {"name": name, "size": len(content), "sha256": hashlib.sha256(content).hexdigest()}
    ]


def test_directory_is_read_in_order_once_without_system_files(tmp_path):
    for name, content in {
        "b.txt": "x y",
        "a/deep.txt": "y x",
        ".DS_Store": "\0",
        ".git/index": "\0",
        "store/m/1/manifest.json": "{}",
        "Thumbs.db": "\0",
        "c.txt": "",
    }.items():
        (path := tmp_path / "corpus" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content)
    (tmp_path / "corpus" / "latest").symlink_to("a")
    (tmp_path / "corpus" / "a" / "up").symlink_to("..")
    assert get_corpus_lines(read_path(tmp_path / "corpus")) == [["y", "x"], ["x", "y"]]
    directory = tmp_path / "corpus"
    assert len(find_files([directory, directory / "b.txt"], directory / "store")) == 3


def test_a_pipe_is_read_once(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[TEXT.encode()]).start()
    assert get_corpus_lines(read_path(pipe)) == EXPECTED_LINES


@pytest.mark.parametrize("size", [1, 2, 5, 7])
def test_blocks_never_split_a_word_or_end_a_line(tmp_path, monkeypatch, size):
    monkeypatch.setattr(blocks, "BLOCK_CHARACTERS", size)
    (tmp_path / "text.txt").write_text(TEXT, encoding="utf-8")
    assert get_corpus_lines(read_path(tmp_path / "text.txt")) == EXPECTED_LINES


def test_text_without_whitespace_over_the_limit_is_rejected(tmp_path, monkeypatch):
    monkeypatch.setattr(blocks, "MAX_UNBROKEN_CHARACTERS", 1000)
    (tmp_path / "blob.txt").write_text("a" * 2000)
    with pytest.raises(InputError, match="without a space"):
        read_path(tmp_path / "blob.txt")


@given(blocks=st.lists(EDGE_CASE_TEXT, max_size=5), memory=st.sampled_from([0, 1 << 20]))
def test_encoder_matches_tokenizer(blocks, memory):
    encoder, tokens = CorpusEncoder(Tokenizer(), memory), Counter()
    for block in [block.replace("\0", "") for block in blocks] * 2:
        ids = encoder.encode(block)
        words = encoder.words.get_lines(0).split("\n")
        expected = [token for line in block.split("\n") for token in [*Tokenizer().tokenize(line), "\n"]][:-1]
        assert ["\n" if word_id == LINE_BREAK else words[word_id] for word_id in ids] == expected
        tokens.update(token for token in expected if token != "\n")
    assert encoder.counts[: encoder.words.count].tolist() == list(tokens.values())


def test_interner_ids_are_stable_as_it_grows():
    interner, words = Interner(), [f"{'long-prefix-' * (number % 2)}{number}" for number in range(50_000)]
    for start in range(0, len(words), 1000):
        interner.intern_text(" ".join(words[start : start + 1000]))
    assert interner.intern_text(" ".join(words)).tolist() == list(range(len(words)))


RECORDS = ["The café, the cat.", "", "A rare cat's café\nthe cat"]
JSON_LINES = "".join(json.dumps({"id": "the the", "text": text}) + "\n" for text in RECORDS)
CSV = 'id,text\nthe,"The café, the cat."\nthe,\nthe,"A rare cat\'s café\nthe cat"\n'


@pytest.mark.parametrize(
    ("name", "content", "options"),
    [
        ("a.jsonl", JSON_LINES, {}),
        ("b.ndjson", "\ufeff" + JSON_LINES.replace("}\n", "}\r\n\r\n").replace('"text"', '"Text"'), {}),
        ("c.jsonl", '{"id": 1}\n{"text": null}\n{"text": NaN}\n' + JSON_LINES.replace("rare", "\\ud83d\\u0000"), {}),
        ("d.jsonl.gz", gzip.compress(JSON_LINES.encode()), {}),
        (
            "e.json",
            "".join(json.dumps({"a": {"b": [text]}}) + "\n" for text in RECORDS),
            {"text_field": "a.b", "split_lists": True},
        ),
        ("f.data", JSON_LINES, {"format": "jsonl"}),
        ("a.csv", CSV, {}),
        (
            "b.csv",
            "\ufeffMy texts\n\n" + CSV.replace("id,text", "ID; Body").replace("the,", "the;"),
            {"text_field": "body"},
        ),
        ("c.tsv", CSV.replace("id,", "id\t").replace("the,", "the\t").replace("\n", "\r\n"), {}),
        ("e.csv", "Text\n\n" + CSV, {}),
        ("d.csv", "text\nThe café, the cat.\n\nA rare cat's café\nthe cat", {}),
        ("a.parquet", encode_parquet(id=["the"] * 4, text=[*RECORDS, None]), {}),
        ("b.parquet", encode_parquet(a=[{"b": text} for text in RECORDS]), {"text_field": "a.b"}),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 12 else "",
)
def test_only_the_text_field_is_read(tmp_path, name, content, options):
    content = content if isinstance(content, bytes) else content.encode()
    (tmp_path / name).write_bytes(content)
    corpus = read_path(tmp_path / name, **options)
    assert get_corpus_lines(corpus) == EXPECTED_LINES
    assert corpus.sources[0].sha256 == hashlib.sha256(content).hexdigest()


@pytest.mark.parametrize(
    ("name", "content", "phrase"),
    [
        ("a.jsonl", b'{"id": 1, "body": "words"}\n', "no field or column 'text'; found 'id', 'body'"),
        ("b.jsonl", b'{"text": "a"}\n{"text": "cut sh', "line 2"),
        ("c.jsonl", b'{"text": 5}\n', "has type int"),
        ("d.jsonl", b"[" * 100_000, "line 1"),
        ("a.csv", b"id;body\n1;words\n", "found 'id', 'body'"),
        ("b.csv", b"id,text\n1,fine\n2,one, two\n", "line 3: found 3 cells"),
        ("c.csv", b'id,text\n1,"never closed\n2,words\n', "line 2"),
        ("a.parquet", encode_parquet(body=["words"]), "found 'body'"),
        ("b.parquet", encode_parquet(text=["words"])[:-20], "as Parquet"),
        ("a.conllu", b"1\tThe\tthe\n", "Expected CoNLL-U"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_records_report_the_cause(tmp_path, name, content, phrase):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=phrase):
        read_path(tmp_path / name)


@pytest.mark.parametrize(
    ("text", "contexts", "expected"),
    [
        ("Mr. Li came. He left!\nWhy", "sentence", ["mr li came", "he left", "why"]),
        ("it rained. we left . so", "sentence", ["it rained", "we left", "so"]),
        ("我们来了。他们走了。", "sentence", ["我们 来 了", "他们 走了"]),
        ("Mr. Li came. He left!\nWhy", "line", ["mr li came he left", "why"]),
        ("Mr. Li came. He left!\nWhy", "document", ["mr li came he left why"]),
    ],
)
def test_contexts_option_sets_line_breaks(tmp_path, text, contexts, expected):
    (tmp_path / "text.txt").write_text(text, encoding="utf-8")
    actual = get_corpus_lines(read_path(tmp_path / "text.txt", contexts=contexts, min_count=1))
    assert ["".join(line) for line in actual] == [line.replace(" ", "") for line in expected]


@pytest.mark.parametrize(
    "line",
    ["北京是中国的首都，也是一座历史名城。", "私は毎日学校へ行って勉強します。", "ภาษาไทยเป็นภาษาที่มีระดับเสียงของคำแน่นอน"],
)
def test_text_without_spaces_is_segmented_or_rejected(tmp_path, line):
    (path := tmp_path / "text.txt").write_text(f"{line}\n" * 300, encoding="utf-8")
    segmented = read_path(path)
    assert len(segmented.words) > 4
    with pytest.raises(InputError, match='Use `tokenizer="words"`'):
        read_path(path, tokenizer="whitespace")
    path.write_text("".join(" ".join(words) + "\n" for words in get_corpus_lines(segmented)), encoding="utf-8")
    assert read_path(path, tokenizer="whitespace").words == segmented.words


def test_max_vocab_keeps_the_most_frequent_words(tmp_path):
    (tmp_path / "text.txt").write_text("c b a\nb a a d")
    assert get_corpus_lines(read_path(tmp_path / "text.txt", min_count=1, max_vocab=2)) == [["b", "a"], ["b", "a", "a"]]


@pytest.mark.slow
def test_spilled_counts_match_in_memory_counts(tmp_path, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_CHARACTERS", 100_000)
    numbers = np.random.default_rng(0).zipf(1.1, (20_000, 15))
    (tmp_path / "text.txt").write_text("".join(" ".join(f"w{number}" for number in line) + "\n" for line in numbers))
    spills, spill = [], WordCounter._spill
    monkeypatch.setattr(WordCounter, "_spill", lambda counter: spills.append(spill(counter)))
    in_memory = read_path(tmp_path / "text.txt")
    assert not spills
    on_disk = read_path(tmp_path / "text.txt", memory="16MB")
    assert len(spills) > 2
    assert on_disk.words == in_memory.words
    assert np.array_equal(on_disk.counts, in_memory.counts)
    assert np.array_equal(on_disk.ids, in_memory.ids)


@pytest.mark.slow
@given(seed=st.integers(0, 99), threshold=st.sampled_from([0.05, 0.2, 0.5]), memory=st.sampled_from([1, 10**9]))
@settings(max_examples=15)
def test_phrases_match_gensim(tmp_path_factory, seed, threshold, memory):
    from gensim.models.phrases import Phrases

    generator = np.random.default_rng(seed)
    pieces = ["new york", "york city", "ha ha", "ice cream", "ice", "new", *(f"w{number}" for number in range(60))]
    lines = [" ".join(generator.choice(pieces, 9)).split() for _ in range(80)]
    path = tmp_path_factory.mktemp("phrases") / "text.txt"
    path.write_text("".join(" ".join(line) + "\n" for line in lines))
    options = TrainingOptions(min_count=3, phrases=True, phrase_threshold=threshold).model_copy(
        update={"memory": memory}
    )
    corpus = read_corpus([path], options, path.parent)

    oracle = Phrases(lines, min_count=3, threshold=threshold, scoring="npmi")
    joined = [oracle[line] for line in lines]
    counts = Counter(word for line in joined for word in line)
    assert corpus.phrase_scores == pytest.approx(oracle.export_phrases())
    assert get_corpus_lines(corpus) == [
        kept for line in joined if (kept := [word for word in line if counts[word] >= 3])
    ]
    assert corpus.counts.tolist() == [counts[word] for word in corpus.words]
