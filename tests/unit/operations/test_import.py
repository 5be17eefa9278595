"""`import_vectors` for each supported format, and its errors for invalid files."""

import bz2
import gzip
import json
import lzma
import pickle
import struct
import tarfile
import zipfile

import numpy as np
import pytest
from gensim.models import KeyedVectors
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from safetensors.numpy import save_file

import firth
from tests.support.vector_files import PET_MATRIX, PET_ROWS, PET_VECTORS, make_word2vec_binary
from tests.support.vector_files import import_file as import_file


@pytest.mark.parametrize(
    "content",
    [
        *(PET_ROWS, b"3 3\n" + PET_ROWS, PET_ROWS[:-1], make_word2vec_binary(), make_word2vec_binary(terminator=b"")),
        b"\xef\xbb\xbf" + (b"3 3\n" + PET_ROWS).replace(b"\n", b" \r\n") + b"\r\n",
        *(("\ufeff" + PET_ROWS.decode()).encode(encoding) for encoding in ("utf-16-le", "utf-16-be")),
        *(PET_ROWS.replace(b"\n", ending) for ending in (b"\r", b"\n\n", b"\t\n")),
        *(PET_ROWS.replace(b" ", separator) for separator in (b"\t", b"  ", b",", b", ", b";", b"|")),
        *(PET_ROWS.replace(b".", b",").replace(b" ", separator) for separator in (b" ", b";", b"\t")),
        b"cat\t1 0 0\ndog\t0.5 0.5 0\nfish\t0 0 2\n",
        b"cat +1. -0 0e0\ndog .5 5E-1 00\n  fish 0 0 2\n",
        b"# made in 2024\nMy pets\n\n" + PET_ROWS,
        b"word,x,y,z\n" + PET_ROWS.replace(b" ", b",") + b",,,\n",
        b"Word\t0\t1\t2\n" + PET_ROWS.replace(b" ", b"\t"),
        b"word,1,2,3\n" + PET_ROWS.replace(b" ", b","),
        b"GloVe vectors 2024\n" + PET_ROWS,
        b",word,0,1,2\n0,cat,1,0,0\n1,dog,0.5,0.5,0\n2,fish,0,0,2\n",
        b"\tword\tx\ty\tz\n0\tcat\t1\t0\t0\n1\tdog\t0.5\t0.5\t0\n2\tfish\t0\t0\t2\n",
        b'"V1" "V2" "V3"\n"cat" 1 0 0\n"dog" 0.5 0.5 0\n"fish" 0 0 2\n',
        b",0,1,2\n" + PET_ROWS.replace(b" ", b","),
        b'"cat","1","0","0"\n"dog","0.5","0.5","0"\n"fish","0","0","2"\n',
    ],
    ids=lambda content: repr(content[:24]),
)
def test_formatting_variants_give_same_vectors(import_file, content):
    assert import_file(content)[0] == PET_VECTORS


@pytest.mark.parametrize("is_first", [False, True])
@pytest.mark.parametrize(
    "word", [". . .", "route 66", "\xa0", "\x85", "a\u2009b", "\u2028", "NaN", "1999", '"', ",", "#", "1.5"]
)
def test_unusual_words_are_preserved(import_file, word, is_first):
    row = word.encode() + b" 0 1 1\n"
    assert import_file(row + PET_ROWS if is_first else PET_ROWS + row)[0] == PET_VECTORS | {word: [0, 1, 1]}


def test_first_duplicate_wins_and_words_are_case_sensitive(import_file):
    vectors, result = import_file(b"cat 1 0 0\ndog 0.5 0.5 0\ncat 9 9 9\nfish 0 0 2\nCat 0 1 0\n")
    assert vectors == PET_VECTORS | {"Cat": [0, 1, 0]}
    assert result.duplicates == 1
    assert "1 word ('cat')" in result.notes[0]


def test_undecodable_words_stay_distinct_and_are_reported(import_file):
    rows = [(b"caf\xc3", [0, 1, 0]), (b"caf\xc5", [1, 1, 0]), (b"fish", [0, 0, 2])]
    vectors, result = import_file(make_word2vec_binary(3, rows))
    assert vectors == {"caf\ufffd": [0, 1, 0], "caf\ufffd\ufffd": [1, 1, 0], "fish": [0, 0, 2]}
    assert result.damaged == list(vectors)[:2]


def test_non_utf8_file_requires_encoding(import_file):
    words = [chr(0x430 + first) + chr(0x430 + second) for first in range(20) for second in range(20)]
    content = "".join(f"{word} 1 {row}\n" for row, word in enumerate(words)).encode("cp1251")
    with pytest.raises(firth.InputError, match="`encoding`"):
        import_file(content)
    assert list(import_file(content, encoding="cp1251")[0]) == words


def test_row_with_blank_word_is_dropped_and_reported(import_file):
    vectors, result = import_file(PET_ROWS + b"  1 1 1\n")
    assert vectors == PET_VECTORS
    assert result.notes == ["Dropped for having no word: 1 of the rows."]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"4 3\n" + PET_ROWS, "declares 4 vectors, and the file has 3"),
        (b"2 3\n" + PET_ROWS, "declares 2 vectors, and the file has 3"),
        (b"999999999999 3\n" + PET_ROWS, "declares 999,999,999,999"),
        (b"3 2\n" + PET_ROWS, "header declares 2 dimensions, and the rows have 3"),
        (make_word2vec_binary()[:-6], "declares 3 vectors, and the file has 2"),
        (make_word2vec_binary() + b"rest", "more bytes"),
        (make_word2vec_binary(1, [(b"bird", [np.nan, 0, 0])]), "vector 1: the vector of 'bird' contains NaN"),
        (b"3 3\n" + PET_ROWS.replace(b"0.5 0.5 0", b"0.5 0.5"), "line 3: found 2 numbers for 'dog', expected 3"),
        (b"bird 1 0\n" + PET_ROWS, "line 1: found 2 numbers for 'bird'"),
        (PET_ROWS.replace(b"0.5 0.5 0", b"0.5 0.5 0 7"), "line 2: found more than 3 fields after 'dog'"),
        *((PET_ROWS + b"bird %b 1 0\n" % cell, "line 4: the vector of 'bird'") for cell in (b"nan", b"-inf", b"1e39")),
        *(
            (PET_ROWS + b"bird %b 1 0\n" % cell, "line 4: found .* of 'bird'")
            for cell in (b"true", b"[1]", b"1,2", b"1_0")
        ),
        (PET_ROWS * 30_000 + b"bird 1 0\n", "line 90,001"),
        (b'"big\ncat",0.1,0.2\ndog,0.5,0.1\n', "line break"),
        (b"", "empty"),
        (b"0 3\n", "no vectors"),
        (b"a 0 0\n", "all zeros"),
        (b"It was a bright day.\nThe clocks were striking.\n", "not a vector file.*firth train"),
        (b"version https://git-lfs.github.com/spec/v1\nsize 3644258522\n", "not a vector file.*git lfs pull"),
        (gzip.compress(PET_ROWS), "ends in .gz"),
        (PET_ROWS + b"x" * 5_000_000, "a line of over"),
        (b"0.5 0.25\n0.1 0.2\n", "no words.*`words`"),
    ],
    ids=lambda value: repr(value[-24:]),
)
def test_invalid_file_is_rejected_and_nothing_is_stored(import_file, store, content, message):
    with pytest.raises(firth.InputError, match=message):
        import_file(content)
    assert store.list_names() == []
    assert list(store.ensure_scratch_directory().iterdir()) == []


@pytest.mark.parametrize(("suffix", "codec"), [(".gz", gzip), (".bz2", bz2), (".XZ", lzma)])
def test_compressed_file_is_imported_unless_truncated(import_file, suffix, codec):
    assert import_file(codec.compress(make_word2vec_binary()), f"v{suffix}")[0] == PET_VECTORS
    with pytest.raises(firth.InputError, match="truncated"):
        import_file(codec.compress(make_word2vec_binary())[:-9], f"v{suffix}")


def test_archive_member_is_selected(import_file, tmp_path):
    with zipfile.ZipFile(tmp_path / "one.zip", "w") as archive:
        archive.writestr("README.txt", b"hello")
        archive.writestr("__MACOSX/._v", b"")
        archive.writestr("in/v.txt.gz", gzip.compress(PET_ROWS))
    assert import_file(None, "one.zip")[0] == PET_VECTORS
    with tarfile.open(tmp_path / "two.tgz", "w:gz") as archive:
        for name, content in {"50d.txt": b"a 1\n", "300d.txt": PET_ROWS}.items():
            (tmp_path / name).write_bytes(content)
            archive.add(tmp_path / name, f"./glove/{name}")
    with pytest.raises(firth.InputError, match=r"`member`: 'glove/50d.txt', 'glove/300d.txt'"):
        import_file(None, "two.tgz")
    assert import_file(None, "two.tgz", member="300d.txt")[0] == PET_VECTORS
    np.savez(tmp_path / "both.npz", vectors=PET_MATRIX, words=list(PET_VECTORS))
    assert import_file(None, "both.npz")[0] == PET_VECTORS


@pytest.mark.parametrize(
    "matrix", [PET_MATRIX, np.asfortranarray(PET_MATRIX), PET_MATRIX.astype(">f8"), PET_MATRIX.astype("f2")]
)
def test_npy_uses_adjacent_word_list(import_file, tmp_path, matrix):
    np.save(tmp_path / "v.npy", matrix)
    (tmp_path / "vocab.txt").write_bytes(b"\xef\xbb\xbfcat\r\ndog\r\nfish\r\n\r\n")
    assert import_file(None, "v.npy")[0] == PET_VECTORS


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("w.json", json.dumps(list(PET_VECTORS))),
        ("w.json", json.dumps({"fish": 2, "cat": 0, "dog": 1})),
        (
            "w.json",
            json.dumps({"model": {"vocab": {"cat": 0, "dog": 1}}, "added_tokens": [{"id": 2, "content": "fish"}]}),
        ),
        ("w.txt", "dog 1\nfish 2\ncat 0\n"),
        ("w.txt", "dog 2\nfish 3\ncat 1\n"),
        ("w.txt", "0 cat\n1 dog\n2 fish\n"),
        ("w.csv", "word,count\ncat,9\n,\ndog,5\nfish,1\n,\n"),
        ("w.csv", "0,cat\n1,dog\n2,fish\n"),
        ("w.tsv", "id\tword\n2\tfish\n0\tcat\n1\tdog\n"),
        ("w.vocab", "cat\t0\ndog\t-3.2\nfish\t-4.5\n"),
        ("w.csv", 'word\n"cat"\n \n"dog"\n"fish"\n'),
        ("w.txt", "cat 9\ndog 5\nfish 1\n"),
        ("w.csv", "Word,Count\ncat,9\ndog,5\nfish,1\n"),
        ("w.tsv", "name\tkind\ncat\tpet\ndog\tpet\nfish\tfood\n"),
    ],
)
def test_safetensors_with_each_word_list_format(import_file, tmp_path, name, content):
    save_file({"a_bias": np.ones(5), "table": PET_MATRIX}, tmp_path / "v.safetensors")
    (tmp_path / name).write_text(content)
    assert import_file(None, "v.safetensors", words=tmp_path / name)[0] == PET_VECTORS


def test_bfloat16_tensor_is_selected_by_name(import_file, tmp_path):
    fields = {"dtype": "BF16", "shape": [3, 3]}
    header = json.dumps({"a": fields | {"data_offsets": [0, 18]}, "b": fields | {"data_offsets": [18, 36]}}).encode()
    content = struct.pack("<Q", len(header)) + header + bytes(18) + PET_MATRIX.view("<u2")[:, 1::2].tobytes()
    (tmp_path / "words.txt").write_text("cat\ndog\nfish")
    with pytest.raises(firth.InputError, match=r"`tensor`: a \(3, 3\), b"):
        import_file(content)
    assert import_file(content, tensor="b")[0] == PET_VECTORS


def test_mismatched_word_list_is_rejected(import_file, tmp_path):
    np.save(tmp_path / "v.npy", PET_MATRIX)
    (words := tmp_path / "w").write_text("cat\ndog\n")
    with pytest.raises(firth.InputError, match="3 vectors and 2 words"):
        import_file(None, "v.npy", words=words)
    with pytest.raises(firth.InputError, match="has its own words"):
        import_file(PET_ROWS, words=words)


class FailsWhenUnpickled:
    def __reduce__(self):
        return pytest.fail, ("unpickled",)


def test_nothing_is_unpickled(import_file, tmp_path):
    np.save(tmp_path / "v.npy", np.array([[FailsWhenUnpickled()]]))
    for content, name in ((None, "v.npy"), (pickle.dumps(FailsWhenUnpickled()), "v.kv")):
        with pytest.raises(firth.InputError, match="pickle"):
            import_file(content, name)


def test_limit_stops_reading(import_file):
    assert list(import_file(b"9 3\ncat 1 0 0\n" + PET_ROWS, limit=2)[0]) == ["cat", "dog"]
    assert firth.describe("m").sources[0].sha256 is None


@pytest.mark.parametrize("is_binary", [False, True])
@pytest.mark.slow
def test_multi_block_file_matches_gensim(import_file, tmp_path, is_binary):
    oracle = KeyedVectors(50)
    oracle.add_vectors([f"é{row}" for row in range(12_000)], np.random.default_rng(0).normal(size=(12_000, 50)))
    oracle.save_word2vec_format(tmp_path / "v", binary=is_binary)
    assert import_file(None, "v")[0] == dict(zip(oracle.index_to_key, oracle.vectors.tolist(), strict=True))


@pytest.mark.slow
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=150)
@given(st.sampled_from(["glove", "word2vec-text", "word2vec-bin", "fasttext-bin", "npy", "safetensors"]), st.data())
def test_corrupted_file_is_imported_or_rejected(import_file, royal_model, tmp_path, format, data):
    royal_model.export(tmp_path / "v", format, force=True)
    content = bytearray((tmp_path / "v").read_bytes())
    start = data.draw(st.integers(0, len(content)))
    content[start : start + data.draw(st.sampled_from([0, 1, 4, 999]))] = data.draw(st.binary(max_size=4))
    try:
        vectors, _ = import_file(content, "v")
    except firth.InputError:
        return
    assert np.isfinite(list(vectors.values())).all()


@pytest.mark.parametrize(
    ("content", "word"),
    [(b'"route 66" 0 1 1', "route 66"), (b'""""\t0\t1\t1', '"'), (b'"a" 0 1 1', '"a"'), (b'"" 0 1 1', '""')],
)
def test_quotes_are_removed_only_where_csv_requires_them(import_file, content, word):
    rows = PET_ROWS.replace(b" ", b"\t") if b"\t" in content else PET_ROWS
    assert import_file(rows + content)[0] == PET_VECTORS | {word: [0, 1, 1]}


def test_trailing_numbers_in_word_list_stay_in_words(import_file, tmp_path):
    np.save(tmp_path / "v.npy", PET_MATRIX)
    for name, words in {
        "v.words.txt": ["a 1", "b 2", '"c,d"'],
        "short": ["cat", "dog", "route 66"],
        "list": ["Apollo 11", "Apollo 13", "Windows 95"],
    }.items():
        (tmp_path / name).write_text("\n".join(words))
        assert list(import_file(None, "v.npy", words=tmp_path / name)[0]) == words
    (tmp_path / "list").write_bytes(b"cat 0.5 0.1\ndog 0.1 0.2\nfish 0.3 0.2\n")
    with pytest.raises(firth.InputError, match="found vectors, expected a word list"):
        import_file(None, "v.npy", words=tmp_path / "list")


@pytest.mark.parametrize(
    "content",
    [
        "cat 3\ndog 1\nfish 2",
        'My counts\n"word";"n"\n"cat";"3"\n;\n \n"dog";"1"\n"fish";"2"',
        "  3 cat\n  1 dog\n  2 fish\n",
    ],
)
def test_counts_file_formatting_variants(import_file, tmp_path, content):
    (tmp_path / "c").write_text(content)
    import_file(PET_ROWS, counts=tmp_path / "c")
    counts = [(entry.word, entry.count) for entry in firth.open("m").vocabulary().results]
    assert counts == [("cat", 3), ("fish", 2), ("dog", 1)]
    (tmp_path / "c").write_text("word count\ncat 3\n\ndog many\nfish 2\n")
    with pytest.raises(firth.InputError, match="line 4: found 'dog many'"):
        import_file(PET_ROWS, counts=tmp_path / "c")
