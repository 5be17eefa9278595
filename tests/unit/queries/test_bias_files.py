"""The readers of word lists, defining sets and lexicons, on the layouts that users' files have."""

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import firth
from firth.queries.bias.lexicon_files import read_lexicon
from firth.queries.bias.loaders import read_sets
from firth.text.word_list_files import read_words
from firth.utils.text_files import read_json_or_toml
from tests.support.helpers import get_shared_path
from tests.support.input_files import write_file as write_file


@pytest.mark.parametrize(
    "text",
    [
        "nurse\nflight attendant\n#metoo\n",
        "\ufeffnurse\r\n\r\n flight attendant \r\n#metoo",
        "; a comment\n# another\nnurse\nflight attendant\n#metoo\n",
        "Jobs to check\n\nWord\nnurse\nflight attendant\n#metoo\n",
        '"Job"\n"nurse"\n"flight attendant"\n"#metoo"\n',
        "word,count\nnurse,30\nflight attendant,20\n#metoo,7\n",
        "field,word\ncare,nurse\ntravel,flight attendant\n,#metoo\n",
        "nurse;\nflight attendant;\n;\n#metoo;\n",
        "nurse, flight attendant,#metoo\n",
    ],
)
def test_read_words_accepts_common_layouts(write_file, text):
    assert read_words(write_file(text)) == ["nurse", "flight attendant", "#metoo"]


@pytest.mark.parametrize(
    "text",
    [
        "she,he\nher,his\n",
        "\ufeffshe;he;\r\n;;\r\nher;his;\r\n",
        "Pairs\nshe\the\nher\this\n",
        "# pairs\nshe he\nher  his\n",
        "she/he\nher/his\n",
        "Female,Male\nshe,he\nher,his\n",
        "Gender pairs\nx y\nshe he\nher his\n",
        "she/he, her/his\n",
        '0,"she","he"\n1,"her","his"\n',
    ],
)
def test_read_sets_accepts_common_layouts(write_file, text):
    assert read_sets(write_file(text)) == [["she", "he"], ["her", "his"]]


@pytest.mark.parametrize(
    "text",
    [
        "good\t1.5\n:(\t-2\n",
        "good\t1.5\t0.5\t[1, 2]\r\n:(\t-2\t0.7\t[-2, -2]\r\n",
        "My lexicon\nword;score\ngood;1,5\n:(;-2,0\n",
        ",word,deviation,valence\n0,good,0.5,1.5\n1,:(,0.7,-2\n",
        "good 1.5\n:( −2\n",
        "score,word\n1.5,good\n-2,:(\n",
    ],
)
def test_read_lexicon_accepts_common_layouts(write_file, text):
    assert read_lexicon(write_file(text)) == {"good": 1.5, ":(": -2}


@pytest.mark.parametrize(
    ("read", "text", "phrase"),
    [
        (read_sets, "she,he\nher\nwoman,man\n", "line 2"),
        (read_sets, "she\nhe\n", "no sets"),
        (read_lexicon, "good,1\nbad,n/a\nfine,1\n", "line 2"),
        (read_lexicon, "word,score\ngood,NaN\nbad,-1\nfine,1\n", "line 2"),
        (read_words, "# nothing\n", "no words"),
        (read_lexicon, "good\nbad\n", "no column of scores"),
        (read_words, "n\0u\0r\0s\0e\0", "UTF-16"),
        (read_words, "nurse,care\npilot,travel\n", "header"),
        (read_json_or_toml, "{", "not valid JSON"),
    ],
)
def test_invalid_file_error_names_cause(write_file, read, text, phrase):
    with pytest.raises(firth.InputError, match=phrase):
        read(write_file(text))


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=200)
@given(st.text('ab1.,;\t\n\r "#/-é', max_size=40))
def test_arbitrary_text_is_parsed_or_raises_input_error(write_file, text):
    for read, expected_type in ((read_words, list), (read_sets, list), (read_lexicon, dict)):
        try:
            assert isinstance(read(write_file(text)), expected_type)
        except firth.InputError as error:
            assert "list.txt" in str(error)  # noqa: PT017


def test_published_lists_are_read_completely():
    assert len(read_words(get_shared_path("data/bias/positive-words.txt"))) == 2006
    assert len(read_words(get_shared_path("data/bias/negative-words.txt"), "latin-1")) == 4783
    assert read_lexicon(get_shared_path("data/bias/vader_lexicon.txt"))["horrible"] == -2.5


def test_header_like_words_are_kept_and_skipped_headers_are_logged(write_file, caplog):
    for words in (["profession", "career"], ["ice cream", "term", "nurse"], ["police officer"]):
        assert read_words(write_file("\n".join(words))) == words
    assert read_words(write_file("Name\nAnn\n")) == ["Ann"]
    assert "skipped 'Name' as a title or header" in caplog.text
