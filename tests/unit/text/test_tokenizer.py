"""The tokenizer's rules and options."""

import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from firth import Tokenizer
from tests.support.text_strategies import EDGE_CASE_TEXT

O_NEILL = "Mr. O'Neill thinks that the boys' stories about Chile's capital aren't amusing."
O_NEILL_TOKENS = "mr o'neill thinks that the boys stories about chile's capital aren't amusing"


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        (O_NEILL, O_NEILL_TOKENS),
        (O_NEILL.replace("'", "’"), O_NEILL_TOKENS),
        ("Dey, wǒ men paktor always makan at kopitiam one.", "dey wǒ men paktor always makan at kopitiam one"),
        ("我们 拍拖。", "我们 拍拖"),
        ("हिन्दी भाषा सुंदर है।", "हिन्दी भाषा सुंदर है"),
        ("தமிழ் ஒரு மொழி.", "தமிழ் ஒரு மொழி"),
        ("می\u200cخواهم بروم؟", "می\u200cخواهم بروم"),
        ("«Привет», ΟΔΟΣ! İstanbul 한국어 말", "привет οδος istanbul 한국어 말"),
        ("北京是中国的首都，他说。", "北京 是 中国 的 首都 他 说"),
        ("私は日本語を勉強します", "私 は 日本語 を 勉強 し ます"),
        ("我爱北京 私は猫だ", "我 爱 北京 私 は 猫 だ"),
        ("ฉันรักแมวมาก", "ฉัน รัก แมว มาก"),
        (unicodedata.normalize("NFD", "Café naïve"), "café naïve"),
        ("\ufeffco\u00adoperate \u200fשלום ❤\ufe0f", "cooperate שלום ❤"),
        ("'quoted' _emphasis_ new_york rock''n well-known 3.14", "quoted emphasis new_york rock n well known 3 14"),
    ],
)
def test_words_tokenizer_splits_each_script(text, tokens):
    assert Tokenizer().tokenize(text) == tokens.split(" ")


def test_whitespace_tokenizer_only_splits_on_whitespace():
    tokens = Tokenizer(name="whitespace", lowercase=False).tokenize("C#\tAB-123\u00a0km/h, 北京是中国的首都")
    assert tokens == ["C#", "AB-123", "km/h,", "北京是中国的首都"]


@pytest.mark.parametrize("name", ["words", "whitespace"])
@given(text=EDGE_CASE_TEXT)
def test_no_rule_spans_whitespace(name, text):
    # The trainer relies on this: it tokenizes each distinct piece once, with one piece per line.
    tokenizer = Tokenizer(name=name)
    pieces = text.replace("\n", " ").split(" ")
    lines = tokenizer.separate_tokens("\n".join(pieces)).split("\n")
    assert len(lines) == len(pieces)
    assert [token for line in lines for token in line.split(" ") if token] == tokenizer.tokenize(text)


@given(st.text("aZ9'_ -\n\t\x1c.", max_size=30) | st.text(st.characters(max_codepoint=127)), st.booleans())
def test_ascii_fast_path_matches_general_path(text, lowercase):
    tokenizer = Tokenizer(lowercase=lowercase)
    assert tokenizer.tokenize(text) == tokenizer.separate_tokens(text).split()


def test_rules_1_tokenizer_without_options_serialises_only_name_and_lowercase():
    assert Tokenizer(rules=1).model_dump() == {"name": "words", "lowercase": True}


@given(EDGE_CASE_TEXT)
def test_options_preserve_line_count(text):
    for name in ("words", "whitespace"):
        options = {"casefold": True, "normalise": "NFKC", "stem": "en", "lemmatise": "en", "strip_accents": True}
        assert Tokenizer(name=name, stop_words=("a",), **options).separate_tokens(text).count("\n") == text.count("\n")


def test_strip_accents_affects_only_latin_and_greek():
    assert Tokenizer(strip_accents=True).tokenize("Ñandú άλφα हिन्दी мой が") == ["nandu", "αλφα", "हिन्दी", "мой", "が"]
