"""Files that could be misread without an error: extra columns, side files, encodings, truncation and floret."""

import gzip
import io
import struct

import numpy as np
import pytest

import firth
from tests.support.vector_files import PET_MATRIX, PET_ROWS, PET_VECTORS, make_word2vec_binary
from tests.support.vector_files import import_file as import_file

VECTORS = {"king": [0.125, 0.25, 0.375], "queen": [0.625, 0.5, 0.75], "river": [-0.75, -0.875, -0.5]}
COUNTS = {"king": 5120, "queen": 3011, "river": 977}
PROJECTOR = b"0.5\t0.25\n0.75\t0.5\n0.25\t0.125\n"


def format_table(columns, delimiter=",", has_header=True):
    """Format `VECTORS` as a table. `columns` may name `word`, `d1` to `d3`, id columns and count columns."""
    lines = [columns] if has_header else []
    for row, (word, vector) in enumerate(VECTORS.items()):
        cells = {"word": word, "id": row + 70, "Rank": row + 1, "": row, "log_freq": 3.5 - row}
        cells |= dict(zip(("d1", "d2", "d3"), vector, strict=True))
        lines.append([str(cells.get(name, COUNTS[word])) for name in columns])
    return "".join(delimiter.join(line) + "\n" for line in lines).encode()


def get_counts():
    page = firth.open("m").vocabulary()
    return None if page.counts_estimated else {entry.word: entry.count for entry in page.results}


@pytest.mark.parametrize("delimiter", [",", "\t", " "])
@pytest.mark.parametrize(
    ("header", "counts"),
    [
        ("word,count,d1,d2,d3", COUNTS),
        ("word,d1,d2,d3,Frequency", COUNTS),
        ("wordCount,word,d1,d2,d3", COUNTS),
        ("id,word,d1,n,d2,d3,Rank", COUNTS),
        ("d1,d2,d3,word,id", None),
        ("word,log_freq,d1,d2,d3", None),
    ],
)
def test_named_columns_are_not_dimensions(import_file, header, counts, delimiter):
    assert import_file(format_table(header.split(","), delimiter))[0] == VECTORS
    assert get_counts() == counts


@pytest.mark.parametrize("delimiter", [",", "\t", " "])
@pytest.mark.parametrize("columns", ["word,count,d1,d2,d3", "word,d1,d2,d3,Rank", "word,d1,,d2,d3", "word,id,d1,d2,d3"])
def test_unnamed_integer_column_is_rejected(import_file, columns, delimiter):
    with pytest.raises(firth.InputError, match=r"column \d contains integers.*header row"):
        import_file(format_table(columns.split(","), delimiter, has_header=False))


@pytest.mark.parametrize("delimiter", [",", " "])
def test_unnamed_column_before_words_is_ignored(import_file, delimiter):
    vectors, result = import_file(format_table(["count", "word", "d1", "d2", "d3"], delimiter, has_header=False))
    assert vectors == VECTORS
    assert result.notes == ["Ignored column 1, which is not a dimension."]


@pytest.mark.parametrize(
    "content",
    [
        b"word,x,y,cluster\na,0.5,0.25,0\nb,0.75,0.5,0\nc,0.25,0.125,1\n",
        b"word,year,x,y\na,1990,0.5,0.25\nb,1990,0.75,0.5\n",
        b"".join(b"w%d 0.5%d 0.2%d %d\n" % (row, row, row, row % 3) for row in range(12)),
    ],
)
def test_class_label_column_is_rejected(import_file, content):
    with pytest.raises(firth.InputError, match="contains integers"):
        import_file(content)


@pytest.mark.parametrize("template", [",cat,dog\n0,{}\n1,{}\n", "dim,cat,dog\nd1,{}\nd2,{}\n"])
def test_transposed_table_is_rejected(import_file, template):
    with pytest.raises(firth.InputError, match="transpose"):
        import_file(template.format("0.5,0.25", "0.75,0.125").encode())


@pytest.mark.parametrize(
    "content",
    [
        b"node,0,1\n7,0.5,0.25\n3,0.75,0.5\n",
        b"\t0\t1\n7\t0.5\t0.25\n3\t0.75\t0.5\n",
        b",0,1,word\n0,0.5,0.25,7\n1,0.75,0.5,3\n",
    ],
)
def test_pandas_index_columns(import_file, content):
    assert import_file(content)[0] == {"7": [0.5, 0.25], "3": [0.75, 0.5]}


def test_header_determines_dimension_columns(import_file):
    with pytest.raises(firth.InputError, match=r"column 2 \('hits'\) is not named like 'd1'"):
        import_file(format_table(["word", "hits", "d1", "d2", "d3"]))
    content = format_table(["word", "count", "d1", "d2", "d3"]).replace(b"count", b"d0")
    assert import_file(content)[0]["river"] == [977, *VECTORS["river"]]


def test_rank_column_does_not_reorder_word_list(import_file, tmp_path):
    np.save(tmp_path / "v.npy", PET_MATRIX)
    (tmp_path / "w.csv").write_text("word,rank\ncat,2\ndog,3\nfish,1\n")
    assert import_file(None, "v.npy", words=tmp_path / "w.csv")[0] == PET_VECTORS


def test_word_list_with_malformed_row_is_rejected(import_file, tmp_path):
    np.save(tmp_path / "v.npy", np.ones((20, 2)))
    (tmp_path / "w").write_text("".join(f"w{row} {'many' if row == 7 else 900 - 7 * row}\n" for row in range(20)))
    with pytest.raises(firth.InputError, match="line 8: found 'w7 many'"):
        import_file(None, "v.npy", words=tmp_path / "w")


def test_each_export_uses_its_own_word_list(import_file, tmp_path):
    np.save(tmp_path / "v.npy", PET_MATRIX)
    (tmp_path / "v.words.txt").write_text("red\ngreen\nblue\n")
    with pytest.raises(firth.InputError, match=r"no words.*`words`"):
        import_file(PROJECTOR, "v.tsv")
    (tmp_path / "v.metadata.tsv").write_text("cat\ndog\nfish\n")
    assert list(import_file(PROJECTOR, "v.tsv")[0]) == list(PET_VECTORS)
    assert list(import_file(None, "v.npy")[0]) == ["red", "green", "blue"]


def test_candidate_word_lists_must_be_equal(import_file, tmp_path):
    np.save(tmp_path / "v.npy", PET_MATRIX)
    (tmp_path / "words.txt").write_text("red\ngreen\n")
    (tmp_path / "vocab.txt").write_text("cat\ndog\nfish\n")
    (tmp_path / "vocab.json").write_text('["cat", "dog", "fish"]')
    assert import_file(None, "v.npy")[0] == PET_VECTORS
    (tmp_path / "words.txt").write_text("red\ngreen\nblue\n")
    with pytest.raises(firth.InputError, match=r"differ: words.txt, vocab.txt, vocab.json.*`words`"):
        import_file(None, "v.npy")


@pytest.mark.parametrize("list_name", ["v.metadata.tsv", "metadata.tsv", "named"])
@pytest.mark.parametrize("first_column", [[1, 0.5, 0], [3, 7, 12], [0, 1, 2]])
def test_first_projector_column_is_a_dimension(import_file, tmp_path, first_column, list_name):
    (tmp_path / list_name).write_text("cat\ndog\nfish\n")
    content = "".join(f"{value}\t0.5\t{row}.25\n" for row, value in enumerate(first_column)).encode()
    vectors, _ = import_file(content, "v.tsv", words=tmp_path / list_name if list_name == "named" else None)
    assert vectors == {word: [first_column[row], 0.5, row + 0.25] for row, word in enumerate(PET_VECTORS)}


def test_numeric_first_column_is_words_only_if_unambiguous(import_file, tmp_path):
    nodes = b"7 0.5 0.25\n3 0.75 0.5\n12 0.25 0.125\n"
    assert list(import_file(nodes, "v.emb")[0]) == ["7", "3", "12"]
    (tmp_path / "v.vocab").write_text("7 90\n3 50\n12 20\n")
    assert import_file(nodes, "v.emb")[0]["12"] == [0.25, 0.125]
    for content in (b"1 0 0\n0.5 0.5 0\n0 0 2\n", b"7 -1 5\n3 4 0\n12 9 -8\n"):
        with pytest.raises(firth.InputError, match=r"no words.*ROWS DIM"):
            import_file(content, "other.txt")


@pytest.mark.parametrize("is_binary", [False, True])
@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp1251", ["мир", "война", "дом"]),
        ("cp1252", ["cat", "dog", "naïve", "café"]),
        ("cp1252", ["casa", "città", "perché", "però", "più", "uno"]),
        ("gbk", ["中国", "北京", "cat"]),
        ("shift_jis", ["東京", "日本語", "cat"]),
    ],
)
def test_legacy_encoding_requires_encoding_option(import_file, store, encoding, words, is_binary):
    rows = [(word.encode(encoding), [0.5, 1, row]) for row, word in enumerate(words)]
    content = (
        make_word2vec_binary(len(rows), rows) if is_binary else b"".join(b"%b 0.5 1 0\n" % word for word, _ in rows)
    )
    with pytest.raises(firth.InputError, match="`encoding`"):
        import_file(content)
    assert store.list_names() == []
    assert list(import_file(content, encoding=encoding)[0]) == words


def test_encoding_applies_to_word_lists_and_counts(import_file, tmp_path):
    np.save(tmp_path / "v.npy", PET_MATRIX)
    (tmp_path / "v.words.txt").write_bytes("мир\nвойна\nдом\n".encode("cp1251"))
    (tmp_path / "counts").write_bytes("мир 9\nвойна 7\nдом 4\n".encode("utf-16"))
    with pytest.raises(firth.InputError, match="`encoding`"):
        import_file(None, "v.npy")
    import_file(None, "v.npy", encoding="cp1251", counts=tmp_path / "counts")
    assert get_counts() == {"мир": 9, "война": 7, "дом": 4}


def test_word_truncated_inside_character_is_kept(import_file):
    vectors, result = import_file(PET_ROWS + ("я" * 30).encode()[:-1] + b" 0 1 1\n")
    assert result.damaged == ["я" * 29 + "\ufffd"]
    assert vectors[result.damaged[0]] == [0, 1, 1]


@pytest.mark.parametrize("content", [PET_ROWS, b"3 3\n" + PET_ROWS, PET_ROWS.replace(b" ", b",")])
def test_missing_final_newline_is_reported(import_file, content):
    assert import_file(content)[1].notes == []
    [note] = import_file(content[:-1])[1].notes
    assert "no final newline" in note
    assert "'fish'" in note


def test_stanford_glove_header_excludes_unknown_word(import_file):
    assert list(import_file(b"3 3\n" + PET_ROWS + b"<unk> 1 1 1\n")[0]) == [*PET_VECTORS, "<unk>"]
    with pytest.raises(firth.InputError, match="declares 2 vectors, and the file has 4"):
        import_file(b"2 3\n" + PET_ROWS + b"<unk> 1 1 1\n")


def serialize_npy(matrix):
    np.save(buffer := io.BytesIO(), matrix)
    return buffer.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        b"9 3\n" + PET_ROWS,
        b"9 3\ncat 1 0 0\n" + PET_ROWS,
        PET_ROWS + b"bird 1 0",
        PET_ROWS + b"bird 1 0 1.5e-",
        make_word2vec_binary(4) + b"bird \0\0",
        serialize_npy(np.vstack([PET_MATRIX, PET_MATRIX[:1]]))[:-5],
    ],
    ids=["count", "duplicate", "row", "number", "binary", "npy"],
)
def test_truncated_file_error_suggests_working_limit(import_file, tmp_path, content):
    (tmp_path / "vectors.words").write_text("cat\ndog\nfish\nbird\n")
    with pytest.raises(firth.InputError, match="`limit=3`"):
        import_file(content)
    assert import_file(content, limit=3)[0] == PET_VECTORS


def test_floret_files_are_identified_and_rejected(import_file):
    """The layouts are those of `saveFloretVectors` and `Args::save` in floret's source."""
    table = b"2 3 4 5 2 2166136261 < >\n0 0.1 0.2 0.3 \n1 0.4 0.5 0.6 \n"
    for content, name in ((table, "v.floret"), (gzip.compress(table), "v.floret.gz")):
        with pytest.raises(firth.InputError, match=r"floret table.*\.vec"):
            import_file(content, name)
    options = struct.pack("<14id", 3, 5, 5, 5, 5, 1, 2, 2, 2, 4, 5, 2, 2, 100, 1e-4)
    with pytest.raises(firth.InputError, match=r"floret model.*\.vec"):
        import_file(struct.pack("<2i", 793712314, 12) + options + struct.pack("<3i2q", 9, 9, 0, 2000, -1))


@pytest.mark.parametrize(
    ("delimiter", "count"), [(",", '"5,120"'), (";", "5.120"), ("\t", "5\xa0120"), (",", "5.120E+03"), (" ", "5120.0")]
)
def test_spreadsheet_number_formats_in_counts(import_file, tmp_path, delimiter, count):
    def format_counts(columns):
        return format_table(columns, delimiter).replace(b"5120", count.encode())

    import_file(format_counts(["word", "count", "d1", "d2", "d3"]))
    assert get_counts() == COUNTS
    (tmp_path / "counts").write_bytes(format_counts(["word", "count"]))
    import_file(format_table(["word", "d1", "d2", "d3"]), counts=tmp_path / "counts")
    assert get_counts() == COUNTS


def test_dimensions_are_ordered_by_their_names(import_file):
    assert import_file(format_table(["d3", "d2", "d1", "word"]))[0] == VECTORS


@pytest.mark.parametrize("delimiter", ["\t", ","])
def test_category_column_is_not_used_as_words(import_file, tmp_path, delimiter):
    np.save(tmp_path / "v.npy", PET_MATRIX)
    (tmp_path / "w").write_text("My animals\nkind,name\npet,cat\npet,dog\nfood,fish\n".replace(",", delimiter))
    assert import_file(None, "v.npy", words=tmp_path / "w")[0] == PET_VECTORS


def test_phrase_list_is_not_parsed_as_table(import_file, tmp_path):
    np.save(tmp_path / "v.npy", PET_MATRIX)
    for phrases in (["New York", "ice cream", "hot dog"], ["Paris, France", "Rome, Italy", "Oslo, Norway"]):
        (tmp_path / "w").write_text("\n".join(phrases))
        assert list(import_file(None, "v.npy", words=tmp_path / "w")[0]) == phrases


def test_language_selects_turkish_case_mapping(import_file):
    import_file("\u0131l\u0131k 1 0\nilik 0 1\n".encode(), language="tr")
    assert firth.open("m").vector("ILIK").vector == [1, 0]
