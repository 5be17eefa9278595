"""The reader of delimited text: delimiters, quoting, headers and ambiguous input."""

import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from firth_store.formats.common import FormatError
from firth_store.formats.decoding import open_text, transcode_to_utf8
from firth_store.formats.delimited.delimiters import DELIMITERS
from firth_store.formats.delimited.rows import WHITESPACE
from firth_store.formats.delimited.streaming import MissingColumnError, stream_table
from firth_store.formats.delimited.tables import build_table, read_rows


def parse_table(text):
    return build_table(*read_rows(text.split("\n"), delimiters=DELIMITERS + WHITESPACE), lambda cells: "word" in cells)


def stream_texts(text, **options):
    names, rows = stream_table(io.StringIO(text), "text", **options)
    return [row.cells[names.index("text")] for row in rows]


@pytest.mark.parametrize(
    ("text", "header", "expected"),
    [
        ("good,1.5\nbad,-2", None, [["good", "1.5"], ["bad", "-2"]]),
        ("good;1,5\nbad;-2,5", None, [["good", "1,5"], ["bad", "-2,5"]]),
        ("good 1,5\nbad -2", None, [["good", "1,5"], ["bad", "-2"]]),
        ("sep=;\na,b;c\nd,e;f", None, [["a,b", "c"], ["d,e", "f"]]),
        (
            "Title,,,\n,,,\n,Wort,Wert,\n,good,1,\n,,,\n,bad,2,",
            ["", "Wort", "Wert"],
            [["", "good", "1"], ["", "bad", "2"]],
        ),
        ('"a;b","c"\n"d;e","f"', None, [["a;b", "c"], ["d;e", "f"]]),
        ('"the\t5\nof\t4\nend"\t3', None, [['"the', "5"], ["of", "4"], ['end"', "3"]]),
        ('"ice cream" 5\n"tea" 4', None, [["ice cream", "5"], ["tea", "4"]]),
        ("a|N 0.1 0.2\nb|V 0.3 0.4", None, [["a|N", "0.1", "0.2"], ["b|V", "0.3", "0.4"]]),
        ("a\t0.1 0.2\nb\t0.3 0.4", None, [["a", "0.1", "0.2"], ["b", "0.3", "0.4"]]),
        (",0,1\na,0.5,1\nb,1,0.5", ["", "0", "1"], [["a", "0.5", "1"], ["b", "1", "0.5"]]),
        ("word;;\ncat;;\ndog;;", ["word"], [["cat"], ["dog"]]),
        ("cat,n/a\ndog,1\nfish,2", None, [["cat", "n/a"], ["dog", "1"], ["fish", "2"]]),
    ],
)
def test_table_reader_separates_header_and_rows(text, header, expected):
    table = parse_table(text)
    assert (table.header and table.header.cells) == header
    assert [row.cells for row in table.rows] == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b;c\nd,e;f", "line 2: ambiguous delimiter.*sep="),
        ("Apollo 11,5\nApollo 13,4", "line 2: ambiguous delimiter"),
        ("Frau,Mann\nsie,er\nihr,sein", "line 1: .* may be a header or data"),
    ],
)
def test_table_reader_rejects_ambiguous_input(text, message):
    with pytest.raises(FormatError, match=message):
        parse_table(text)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Reviews, 2024\nid,text\n1,a\n,\n2,b\n", ["a", "b"]),
        ("sep=|\nid|text\n1|a,b\n", ["a,b"]),
        ("text\n\nid;text;;\n1;a;;\n", ["a"]),
        ('id,text\n1,"hello\nworld, again"\n', ["hello\nworld, again"]),
        ('id\ttext\n1\t"So he\n2\tsaid" it\n3\t"No," I said\n', ['"So he', 'said" it', '"No," I said']),
        ('id\ttext\n0\ta 5" disk\n1\t"So\n2\t27"\n', ['a 5" disk', '"So', '27"']),
        ('id\ttext\n1\t"So\n8\t27"\n2\t"a ""b"""\n', ["So\n8\t27", 'a "b"']),
        ('text\na, b\n\n"c, d"\n', ["a, b", "", "c, d"]),
        ('id,text\n1,"' + "long " * 50_000 + '"\n', ["long " * 50_000]),
    ],
    ids=range(9),
)
def test_stream_table_returns_column(text, expected):
    assert stream_texts(text) == expected


@pytest.mark.parametrize("delimiter", DELIMITERS)
def test_stream_table_rejects_ambiguous_quotes_unless_quoting_is_given(delimiter):
    text = 'id,text\n1,"Never again\n2,fine\n3,it is 27"\n4,last\n'.replace(",", delimiter)
    with pytest.raises(FormatError, match=r"line 2: ambiguous quotation marks.*Lines 2 to 4"):
        stream_texts(text)
    assert stream_texts(text, uses_quoting=False) == ['"Never again', "fine", 'it is 27"', "last"]
    assert len(stream_texts(text, uses_quoting=True)) == 2


@pytest.mark.parametrize("rows", ["0,text,a b\n1,image,c\n", "ann,image,c\nbob,text,hello\n", "\nbob,text,hi\n\n"])
def test_data_row_containing_column_name_is_not_header(rows):
    with pytest.raises(MissingColumnError, match="found 'id', 'type', 'message'"):
        stream_texts("id,type,message\n" + rows)


@settings(max_examples=100, derandomize=True, deadline=None)
@given(
    st.lists(st.text('ab1 ,;|\t"\n', max_size=8).map("x{}".format), min_size=1, max_size=5),
    st.sampled_from(DELIMITERS),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_csv_writer_output_round_trips_or_is_rejected_as_ambiguous(texts, delimiter, quoting):
    output = io.StringIO()
    writer = csv.writer(output, delimiter=delimiter, quoting=quoting, lineterminator="\n")
    writer.writerows([("id", "text"), *enumerate(texts)])
    try:
        result = stream_texts(output.getvalue())
    except FormatError as error:
        result = texts if quoting == csv.QUOTE_MINIMAL and "ambiguous quotation" in str(error) else error
    assert result == texts


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_byte_order_mark_overrides_named_encoding(encoding):
    text = "é😀\r\n" * 30_000
    assert open_text(io.BytesIO(f"\ufeff{text}".encode(encoding)), "cp1251").read() == text.replace("\r", "")


@pytest.mark.parametrize("encoding", ["cp1251", "utf-32", "utf-16-be"])
def test_named_encoding_is_used(encoding):
    assert open_text(io.BytesIO("дом".encode(encoding)), encoding).read() == "дом"


def test_surrogateescape_preserves_invalid_utf8():
    assert transcode_to_utf8(io.BytesIO(b"a\xff\xc3"), errors="surrogateescape").read() == b"a\xff\xc3"
