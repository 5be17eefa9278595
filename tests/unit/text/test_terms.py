"""Tokenizer rules 2: texts use the vocabulary's entries, and versions with rules 1 keep their tokens."""

import unicodedata

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import firth
from firth import Tokenizer
from tests.support.paths import FIXTURE_STORES
from tests.support.terms import FAMILY_EMOJI, get_used_entries

DECOMPOSED = unicodedata.normalize("NFD", "été")
ENTRIES = [
    *[",", ".", "rose", "c", "c++", "c#", "net", ".net", "il", "6", "il-6", "u.s", "u.s.", "mr.", "mr", "rose."],
    *["😍", "👍", "❤\ufe0f", FAMILY_EMOJI, "🇹🇷", "1\ufe0f\u20e3", ":)", "$", "\u095bरा", DECOMPOSED, "كتاب", "水平"],
    *["3.14", "at&t", "__init__", "route", "route 66"],
]


@pytest.fixture(scope="module")
def terms_model(tmp_path_factory):
    return firth.publish("terms", ENTRIES, np.eye(len(ENTRIES)), store=tmp_path_factory.mktemp("terms"))


@pytest.mark.parametrize(
    ("text", "entries", "unknown"),
    [
        ("rose.", ["rose"], []),
        ('"Rose," Mr. 3.14', ["rose", "mr.", "3.14"], []),
        ("(C++), C#;", ["c++", "c#"], []),
        ("c f# g++", ["c"], ["f#", "g++"]),
        ("IL-6's anti-il\u20116", ["il-6"], ["anti"]),
        ("il-7", ["il"], ["7"]),
        ("U.S.-based", ["u.s."], ["based"]),
        ("(.NET) AT&T __init__", [".net", "at&t", "__init__"], []),
        ("asp.net ...net", ["net"], ["asp"]),
        ("😍rose😍🥳", ["😍", "rose"], ["🥳"]),
        (f"{FAMILY_EMOJI}🇹🇷🇩🇪 ❤ 1\u20e3", [FAMILY_EMOJI, "🇹🇷", "❤\ufe0f", "1\ufe0f\u20e3"], ["🇩🇪"]),
        ("👍🏽", ["👍"], ["🏽"]),
        (":) :( $6 €6 6% -6", [":)", "$", "6"], [":(", "€", "%", "-"]),
        ("\u095bरा,", ["\u095bरा"], []),
        ("\u091c\u093cरा Été", ["\u095bरा", DECOMPOSED], []),
        ("كتـــاب", ["كتاب"], []),
        ("IL-6水平", ["il-6", "水平"], []),
        ("Route 66.", ["route 66"], []),
        ("route 6", ["route", "6"], []),
    ],
)
def test_text_uses_vocabulary_entries_and_lists_dropped_symbols(terms_model, text, entries, unknown):
    assert get_used_entries(terms_model, text) == (set(entries), set(unknown))


@given(st.lists(st.sampled_from(sorted(set(ENTRIES) - {",", ".", "rose."})), min_size=1, max_size=6))
def test_any_sequence_of_entries_is_recovered(terms_model, entries):
    assert get_used_entries(terms_model, " ".join(entries)) == (set(entries), set())


@given(text=st.text(st.sampled_from("aZ9 \n'’_.-+#$:)é\u0301\u00ad\u200d\ufe0f\u0640😍👩🏽🇹中国人ไทย")))
def test_text_without_terms_matches_training_tokens(tmp_path_factory, text):
    root = tmp_path_factory.getbasetemp() / "plain"
    model = firth.open("m", root) if root.exists() else firth.publish("m", ["x", "y"], np.eye(2), store=root)
    text = text.replace(":", " :")  # An emoticon such as :D takes its letter from a word.
    assert model.embeddings.split_text(text)[0] == model.embeddings.tokenizer.separate_tokens(text).split()


def test_whitespace_tokenizer_matches_entries_with_spaces():
    tokenizer = Tokenizer(name="whitespace", lowercase=False)
    model = firth.publish("items", ["GIFT CARD 50", "GIFT", "SKU-1/A"], np.eye(3), tokenizer=tokenizer)
    assert get_used_entries(model, "SKU-1/A GIFT CARD 50") == ({"SKU-1/A", "GIFT CARD 50"}, set())
    assert get_used_entries(model, "GIFT CARD") == ({"GIFT"}, {"CARD"})


def test_turkic_casing_applies_to_lemmas_stop_words_and_cased_vocabularies():
    assert Tokenizer(lemmatise="tr").apply_case("IŞIK") == "ışık"
    assert Tokenizer(language="tr", stop_words=("NASIL",)).tokenize("nasıl Nasıl iyi") == ["iyi"]
    model = firth.publish("m", ["ılık", "ilik"], np.eye(2), tokenizer=Tokenizer(lowercase=False, language="tr"))
    assert get_used_entries(model, "ILIK") == ({"ılık"}, set())


def test_tatweel_is_dropped_and_strip_accents_removes_vowel_marks():
    text = "كتاب كتـــاب كِتَاب שָׁלוֹם أَب"
    assert Tokenizer().tokenize(text)[:2] == ["كتاب", "كتاب"]
    assert Tokenizer().tokenize(text)[2] != "كتاب"
    assert Tokenizer(strip_accents=True).tokenize(text) == ["كتاب"] * 3 + ["שלום", "أب"]
    assert Tokenizer(strip_accents=True, stop_words=("فِي",)).tokenize("في فِي") == []


def test_stored_version_with_rules_2_keeps_its_tokens():
    model = firth.open("terms", FIXTURE_STORES / "format-1-tokenizer-2")
    assert get_used_entries(model, "C++ il-6 😍 \u091c\u093cरा €") == ({"c++", "il-6", "😍", "\u095bरा"}, {"€"})


@pytest.mark.parametrize(
    ("fields", "text", "expected"),  # The expected tokens are those of release 7f8bdf8.
    [
        ({}, "C# é++ ❤\ufe0f كتـاب", ["c", "é", "كتـاب"]),
        ({"stem": "tr"}, "Işık ışık", ["işık", "ışık"]),
        ({"strip_accents": True}, "كِتَاب café", ["كِتَاب", "cafe"]),
    ],
)
def test_manifest_without_rules_keeps_rules_1(fields, text, expected):
    assert Tokenizer.from_manifest(fields).tokenize(text) == expected
