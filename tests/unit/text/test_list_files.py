"""Word list, set and lexicon files with comments, remark columns or a long layout, and escaping of output cells."""

import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import firth
from firth.evaluation.datasets import read_dataset
from firth.operations.alignment.dictionary import read_dictionary
from firth.queries.bias.lexicon_files import read_lexicon
from firth.queries.bias.loaders import read_sets
from firth.text.word_list_files import read_words
from firth.utils.text_files import read_json_or_toml
from firth_store.formats.delimited.cells import escape_cell, is_number
from firth_trainer.config.loader import load_stop_words
from tests.support.input_files import write_file as write_file


def read_stop_list(path):
    return load_stop_words(str(path))


@pytest.mark.parametrize(
    "text",
    [
        " | Words to omit, with comments.\n\ni | first person, subject\nme | first person, object\nthe\n",
        "i | pronoun\nme | pronoun\nthe | article\n",
        "i| first person\n | us | object\nme\nthe\n",
        "#Pronouns\ni # subject form\nme\t#object\nthe\n",
        "// pronouns\ni // subject form\nme\nthe\n",
        "/* A list,\nwith a licence */\ni\nme /* object */\nthe\n",
        "<!-- pronouns -->\ni\nme\nthe\n",
        "; pronouns\n% more notes\n-- and more\ni\nme -- object\nthe\n",
        "English stop words\n\ni\nme\nthe\n",
        "stopword,reason\ni,first person\nme,first person\nthe,\n",
        "i|me|the",
        "i, me,\nthe\n",
        "i me\nthe\n",
        "['i', 'me',\n 'the']",
    ],
)
def test_stop_word_comments_are_not_words(write_file, text):
    assert read_stop_list(write_file(text)) == ("i", "me", "the")


@pytest.mark.parametrize(
    "text",
    [
        "female,male,Remarks\nher,his,checked\nwoman,man,\n",
        "notes;x;y\n;her;his\nask the team;woman;man\n",
        "female\tmale\tsource\nher\this\nwoman\tman\n",
        "her,his,0.5\nwoman,man,1\n",
        "her,his # checked\nwoman,man\n",
    ],
)
def test_remark_columns_are_not_groups(write_file, text):
    assert read_sets(write_file(text)) == [["her", "his"], ["woman", "man"]]


def test_wrapped_stop_words_above_blank_line_are_not_a_title(write_file):
    assert read_stop_list(write_file("The, an\n\ni\nme\nmy\n")) == ("The", "an", "i", "me", "my")


@pytest.mark.parametrize(
    ("read", "text", "expected"),
    [
        (read_words, ",0\n0,nurse\n1,judge\n", ["nurse", "judge"]),
        (read_words, '"","x"\n"1","nurse"\n"2","judge"\n', ["nurse", "judge"]),
        (read_sets, '"","V1","V2"\n"1","she","he"\n"2","her","his"\n', [["she", "he"], ["her", "his"]]),
    ],
)
def test_row_with_an_unnamed_index_column_is_the_header(write_file, read, text, expected):
    assert read(write_file(text)) == expected


@pytest.mark.parametrize("labels", [("positivo", "negativo"), ("Positiv", "Negativ"), ("positif", "négatif")])
def test_polarity_labels_in_other_languages(write_file, labels):
    assert read_lexicon(write_file("a\t{}\t1\nb\t{}\t1\n".format(*labels))) == {"a": 1, "b": -1}


def test_three_groups_are_kept(write_file):
    expected = [["she", "he", "they"], ["her", "him", "them"], ["her", "his", "their"]]
    text = "\n".join(map(",".join, expected))
    assert read_sets(write_file(text)) == expected
    assert read_sets(write_file(f"female,male,neutral\n{text}")) == expected


@pytest.mark.parametrize(
    "text",
    [
        "win\tnegative\t0\nwin\tpositive\t1\nwin\ttrust\t0\nwar\tnegative\t1\nwar\tpositive\t0\nwar\ttrust\t0\n"
        "cup\tnegative\t0\ncup\tpositive\t0\ncup\ttrust\t1\n",
        "emotion,word,association\nPositive,win,1\nNegative,war,1\ntrust,cup,1\ntrust,win,1\n",
        "word,anger,negative,positive\nwin,0,0,1\nwar,1,1,0\ncup,0,0,0\n",
        "win,positive,1\nwar,negative,-1\ncup,neutral,0\n",
        "word,count,weight\nwin,30,1\nwar,20,-1\ncup,7,0\n",
        "win,1\nwar,-1\ncup,0\nwin,1.0\n",
    ],
)
def test_lexicon_score_is_positive_minus_negative(write_file, text):
    assert read_lexicon(write_file(text)) == {"win": 1, "war": -1, "cup": 0}


@pytest.mark.parametrize(
    ("read", "text", "message"),
    [
        (read_stop_list, "i\nme - the object\nthe\n", "line 2: .* comment"),
        (read_stop_list, "i\nme (object)\nthe\n", "line 2: .* comment"),
        (read_stop_list, "English stop words\ni\nme\nthe\n", "line 1: .* title"),
        (read_stop_list, "i\tpronoun\nme\tpronoun\nthe\n", "line 1"),
        (read_stop_list, "| only a comment\n", "no stop words"),
        (read_sets, "she,he,Remarks\nher,his,checked\nwoman,man,new\n", "line 1: column 3 may hold remarks"),
        (read_sets, "sie,er,Anmerkung\nihr,sein,neu\nfrau,mann,gut\n", "column 3 may hold remarks"),
        (read_sets, "female,male,verdict\nher,his,new\n", "'verdict' is not a known group name"),
        (read_sets, "ella,él,observaciones\nmujer,hombre,nuevo\n", "column 3 may hold remarks"),
        (read_sets, "she,he,Owner\nher,his,Ann\nwoman,man,Bob\n", "only this column is capitalised"),
        (read_lexicon, "word,anger,joy\ngood,0,1\nbad,1,0\n", "column 2 has 'anger'"),
        (read_lexicon, "war\tanger\t0.9\nsun\tjoy\t0.8\n", "column 2 has 'anger'"),
        (read_sets, "she,he,ok\nher,his,ok\n", "values repeat"),
        (read_sets, "she,he,looks fine\nher,his,ask the team\n", "phrases"),
        (read_lexicon, "good,1\nbad,-1\ngood,2\n", "line 3: 'good' has the score 2, but 1 on line 1"),
        (read_lexicon, "war\tanger\t0.8\nwar\tfear\t0.9\n", "line 2: 'war'"),
        (read_lexicon, "good\t1,200\nbad\t950\n", "line 1: .* thousands separator"),
        (read_json_or_toml, '{"good": 1, "good": 2}', "'good' is repeated"),
        (read_dictionary, "Deutsch,Englisch\nrot,red\nblau,blue\n", "line 1: .* header or data"),
        (read_lexicon, "good,2\nbad,-1\nTotal,1\n", "line 3: .* sum of the rows"),
        (read_dataset, "cat\tdog\t\nsun\tmoon\t3\nup\tdown\t1\n", "line 1"),
        (read_words, "word,count\n,3\n,2\n", "column 1 is empty"),
        (read_words, "a,b;c\nd,e;f\n", "ambiguous delimiter"),
    ],
)
def test_ambiguous_file_is_rejected(write_file, read, text, message):
    with pytest.raises(firth.InputError, match=message):
        read(write_file(text))


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf16_with_byte_order_mark_needs_no_option(write_file, encoding):
    path = write_file("\ufeffcafé\ttea\t7.5\r\ncat\tdog\t3\r\n".encode(encoding))
    assert read_dataset(path).pairs == [["café", "tea"], ["cat", "dog"]]


@pytest.mark.parametrize("text", ["score,word2,word1\n7,dog,cat\n3,moon,sun\n", "```csv\ncat,dog,7\nsun,moon,3\n```\n"])
def test_dataset_with_reordered_columns_or_code_fence(write_file, text):
    dataset = read_dataset(write_file(text))
    assert dataset.pairs == [["cat", "dog"], ["sun", "moon"]]
    assert dataset.scores == [7, 3]


def test_batch_vector_with_negative_first_component_is_not_escaped():
    assert escape_cell("-0.5 1e-05 2") == "-0.5 1e-05 2"


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.lists(st.text('=+-@"\t\r\n ,;1a', min_size=1, max_size=5), min_size=1, max_size=3))
def test_escaped_cells_round_trip_and_are_never_formulas(cells):
    [parsed] = csv.reader(io.StringIO("\t".join(map(escape_cell, cells)), newline=""), delimiter="\t")
    assert [cell.removeprefix("'") for cell in parsed] == cells
    for cell in parsed:
        assert not cell.startswith(tuple("=+-@\t\r")) or all(map(is_number, cell.split(" ")))
