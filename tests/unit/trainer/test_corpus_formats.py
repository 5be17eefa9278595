"""Format detection, JSON layouts, wikiextractor's output and quoting in corpora."""

import bz2
import io
import json
from types import SimpleNamespace

import pytest

from firth import InputError
from tests.support.corpora import encode_parquet, format_page, get_corpus_lines, get_document_ids, read_content
from tests.support.helpers import assert_rejected

TEXTS = ["la canción más", "red apple, tree", "blue sky above"]
EXPECTED_LINES = [["la", "canción", "más"], ["red", "apple", "tree"], ["blue", "sky", "above"]]
RECORDS = [{"id": index, "text": text} for index, text in enumerate(TEXTS, 1)]
JSON_LINES = "".join(json.dumps(record) + "\n" for record in RECORDS)
CSV = 'id,text\n1,la canción más\n2,"red apple, tree"\n3,blue sky above\n'


def format_conllu(words):
    return "# sent_id = a\n" + "".join(f"{index}\t{word}" + "\t_" * 8 + "\n" for index, word in enumerate(words, 1))


STRUCTURED = {
    "array": json.dumps(RECORDS),
    "pretty-array": json.dumps(RECORDS, indent=2),
    "pretty-objects": "\n".join(json.dumps(record, indent=2) for record in RECORDS),
    "array-of-texts": json.dumps(TEXTS, indent=1),
    "string-lines": "\n".join(map(json.dumps, TEXTS)),
    "json-lines": "\ufeff\r\n" + JSON_LINES,
    "csv": CSV,
    "csv-below-title": "Reviews, second batch\n\n" + CSV,
    "fenced-csv": f"```csv\n{CSV}```\n",
    "csv-with-nul": CSV.replace("red ", "red\0"),
    "tsv": "text\tid\n" + "".join(f"{text}\tx\n" for text in TEXTS),
    "r-table": '"text"\t"n"\n' + "".join(f'"{index}"\t"{text}"\t5\n' for index, text in enumerate(TEXTS, 1)),
    "headerless-ids": "".join(f"D{index}\t{text}\n" for index, text in enumerate(TEXTS)),
    "headerless-labels": "".join(f"{text}\t{index % 2}\n" for index, text in enumerate(TEXTS)),
    "conllu": "\n".join(map(format_conllu, EXPECTED_LINES)),
    "wikiextractor": "".join(format_page(index, "a", text) for index, text in enumerate(TEXTS)),
    "parquet": encode_parquet(text=TEXTS),
}


@pytest.mark.parametrize("name", ["corpus.txt", "-"])
@pytest.mark.parametrize("layout", STRUCTURED)
def test_structured_data_is_detected_without_a_suffix(tmp_path, monkeypatch, layout, name):
    content = STRUCTURED[layout]
    data = content if isinstance(content, bytes) else content.encode()
    monkeypatch.setattr("sys.stdin", SimpleNamespace(buffer=io.BytesIO(data)))
    assert get_corpus_lines(read_content(tmp_path, data, name)) == EXPECTED_LINES


@pytest.mark.parametrize(
    "prose",
    [
        "[1] Smith wrote this.\n[2] Jones did not.\n",
        "[1]\nA numbered section\n",
        "[1, 2] show that it works\n",
        "[2024-01-01 10:00] the server started\n",
        "[Music] welcome back\n",
        '["Hello," she said] and left\n',
        "[[Paris]] is a city\n",
        "{laughs} that is funny\n",
        "{{Infobox city}} Paris is a city\n",
        '"Yes."\n"No."\n',
        "<unk> shares rose\n",
        "<s> the cat sat </s>\n<s> the dog ran </s>\n",
        "<alice> hello there\n<bob> hello\n",
        "A fine film.<br /><br />The <i>plot</i> is thin, but the actors carry it to the end.\n",
        "Well, hello\nYes, indeed\nNo, never again today\n",
        "text, images, and sound\nare what the program handles\nin one file\n",
        "milk,bread,eggs\ntea,milk,jam\nbread,jam,tea\n",
        "Go.\tVe.\nRun fast, my friend.\tCorre, amigo mío.\nWait for me here.\tEspérame aquí, por favor.\n",
        "1,000 people came to see it\nand 2,000 more stayed at home\nwhile 3,000 of them slept\n",
    ],
)
def test_prose_with_brackets_or_delimiters_is_text(tmp_path, prose):
    assert get_corpus_lines(read_content(tmp_path, prose)) == get_corpus_lines(
        read_content(tmp_path, prose, format="text")
    )


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "id,type,message\n0,text,red apple\n1,image,blue sky\n", "found 'id', 'type', 'message'"),
        ("a.csv", "0,text,red apple\n1,image,blue sky\n2,text,tall tree\n", "no column 'text'"),
        ("a.txt", "Sentences\n1\ta red apple\n2\tthe blue sky\n3\ta tall tree\n", "no column 'text'"),
        ("a.tsv", "user\ttype\tbody\nann\ttext\tred apple\nbo\timage\tsky\n", "found 'user', 'type', 'body'"),
        ("a.txt", "id,type,message\n0,text,red apple\n1,image,blue sky\n", "found 'id', 'type', 'message'"),
        ("a.txt", "id;body\n1;red apple\n2;blue sky\n", "found 'id', 'body'.* `text_field`"),
        ("a.txt", "1,good,a red apple\n2,bad,the blue sky\n3,good,a tall tree\n", "no column 'text'"),
        ("a.txt", json.dumps({"data": RECORDS}, indent=2), "found 'data'"),
        ("a.txt", json.dumps(RECORDS)[:-9], "invalid JSON.*truncated"),
        ("a.txt", json.dumps(TEXTS)[:-9], "invalid JSON"),
        ("a.txt", f"```json\n{json.dumps(RECORDS, indent=1)}\n```", "line 1: invalid JSON"),
        ("a.csv", "id,text\n1,the first line\nand the second\n", "line 3: found only 'and the second'"),
        ("a.txt", "Exported records\n" + JSON_LINES, "line 1: invalid JSON"),
        ("a.txt", "\n".join(map(str, RECORDS)), "double quotes"),
        ("a.txt", "\n".join(map(str, EXPECTED_LINES)), "invalid JSON"),
        ("a.txt", '<?xml version="1.0"?>\n<a>red apple</a>', 'XML or HTML.*`format="text"`'),
        ("a.txt", 'var data = [\n{"text": "red apple"},\n{"text": "sky"}\n];', "script that assigns data"),
        ("a.txt", 'window.posts = ["red apple", "sky"]', "script that assigns data"),
        ("a.txt", '"id" "text"\n"1" 7 "red apple"\n"2" 8 "sky"\n', "write.csv"),
        ("a.html", "<!DOCTYPE html>\n<p>red apple", "XML or HTML"),
        ("a", "<DOC>\n<TEXT>red apple</TEXT>\n</DOC>\n", "XML or HTML"),
        ("a", 'Links\n<li><a href="/a">red</a></li>\n<li><a href="/b">blue</a></li>', "XML or HTML"),
        ("a", format_page(1, "a", "red apple")[:-7], "line 1: .*no </doc>"),
        ("a", format_page(1, "a", "red apple")[:-7] + format_page(2, "b", "sky"), "line 1: .*no </doc>"),
        ("a", format_page(1, "a", "red apple") + "stray text\n", "line 5: found 'stray text"),
    ],
)
def test_invalid_structured_data_is_rejected(run_cli, store, tmp_path, name, content, message):
    with pytest.raises(InputError, match=message):
        read_content(tmp_path, content, name)
    assert_rejected(run_cli("train", tmp_path / name, "--name", "m"), store, name)


def test_a_headerless_column_of_labels_is_not_text(tmp_path):
    content = "ham\tsee you at noon\nspam\twin a prize now\n" * 2
    assert get_corpus_lines(read_content(tmp_path, content, "messages")) == get_corpus_lines(
        read_content(tmp_path, "see you at noon\nwin a prize now\n" * 2, "plain.txt")
    )


def test_text_field_applies_to_a_detected_format(tmp_path):
    assert get_corpus_lines(read_content(tmp_path, CSV.replace("text", "Body"), text_field="body")) == EXPECTED_LINES


@pytest.mark.parametrize("as_json", [False, True])
def test_wikiextractor_directory_has_one_document_for_each_page(tmp_path, as_json):
    bodies = {
        7: 'AT&amp;T\n\nsee &lt;a href="Big%20city"&gt;town&lt;/a&gt;s',
        12: "one\n\ntwo",
        30: "three",
    }

    def format_pages(*page_ids):
        if not as_json:
            return "".join(format_page(page_id, 'The "A" > B', bodies[page_id]) for page_id in page_ids).encode()
        pages = (
            {"id": str(page_id), "url": f"?curid={page_id}", "title": "A", "text": bodies[page_id]}
            for page_id in page_ids
        )
        return "\n".join(map(json.dumps, pages)).encode()

    files = {"AA/wiki_00.bz2": bz2.compress(format_pages(7, 12)), "AB/wiki_00": format_pages(30), "AB/wiki_01": b""}
    for name, data in files.items():
        (path := tmp_path / "wiki" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
    corpus = read_content(tmp_path, None, "wiki", algo="tfidf")
    assert get_document_ids(corpus) == ["7", "12", "30"]
    assert get_corpus_lines(corpus) == [["at", "t", "see", "towns"], ["one", "two"], ["three"]]
    assert get_corpus_lines(read_content(tmp_path, None, "wiki"))[:2] == [["at", "t"], ["see", "towns"]]


@pytest.mark.parametrize("preceding_rows", [0, 2_000])
@pytest.mark.parametrize("delimiter", ["\t", ",", ";"])
def test_stray_quotes_never_merge_rows_silently(tmp_path, delimiter, preceding_rows):
    texts = [*["plain row"] * preceding_rows, '"Never again', "second", 'it is 27"', "fourth"]
    content = f"id{delimiter}text\n" + "".join(f"{index}{delimiter}{text}\n" for index, text in enumerate(texts))
    with pytest.raises(InputError, match=f"line {preceding_rows + 2:,}: ambiguous.*`quoting=.none.`"):
        read_content(tmp_path, content, "a.csv")
    for quoting, document_count in ("none", len(texts)), ("csv", len(texts) - 2):
        assert (
            len(read_content(tmp_path, content, "a.csv", algo="tfidf", quoting=quoting).documents.ids) == document_count
        )


def test_stray_quotes_are_detected_among_valid_quoted_cells(tmp_path):
    with pytest.raises(InputError, match="line 5: ambiguous"):
        read_content(tmp_path, CSV + '4,"Never again\n5,second\n6,it is 27"\n', "a.csv")


@pytest.mark.parametrize(
    "content",
    [
        'text\ngood one\n"Dear team,\nthanks for all, really\nAnn"\nfine\n',
        'text,label\ngood one,a\n"Dear team,\nthanks for all, really\nAnn",b\nfine,a\n',
        'text,label\ngood one,a\n"Dear, team\nthanks for all, really\nAnn",b\nfine,a\n',
    ],
)
def test_valid_multi_line_cell_is_one_document(tmp_path, content):
    assert get_document_ids(read_content(tmp_path, content, "a.csv", algo="tfidf")) == ["1", "2", "3"]


@pytest.mark.parametrize(
    ("content", "expected_ids"),
    [
        ('7\t"Never again, he said\n8\tit is fine\n9\tthe screen is 27"\n', ["7", "8", "9"]),
        ("0\tit is bad\n1\tit is fine\n0\tit is poor\n", ["1", "2", "3"]),
        ("7\t北京是首都\n9\t今天天气好\n", ["7", "9"]),
    ],
)
def test_headerless_tsv_has_ids_if_they_are_distinct(tmp_path, content, expected_ids):
    assert get_document_ids(read_content(tmp_path, content, "a.tsv", algo="tfidf")) == expected_ids


def test_stray_quotes_do_not_merge_cells(tmp_path):
    content = 'title\ttext\n"Big\tthe screen is 27"\n'
    assert get_corpus_lines(read_content(tmp_path, content, "a.tsv")) == [["the", "screen", "is", "27"]]


def test_unbalanced_quotes_in_tsv_are_text(tmp_path):
    content = 'id\ttext\n1\t"So he\n2\tsaid" it\n3\t"And\n'
    assert get_corpus_lines(read_content(tmp_path, content, "a.tsv")) == [["so", "he"], ["said", "it"], ["and"]]
