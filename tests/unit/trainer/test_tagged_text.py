"""Reading part-of-speech and entity tags for sense2vec."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import firth
from firth.corpus.conllu import read_conllu_sentences
from firth.corpus.tagged_text import TaggedWord, format_tagged_text
from tests.support.text_models import CONLLU_SAMPLE

TAGS, ENTITIES = st.sampled_from(["DET", "NOUN"]), st.sampled_from(["", "ORG", "DATE"])


@pytest.mark.parametrize(
    "text", [CONLLU_SAMPLE, CONLLU_SAMPLE.replace("\n\n", "\n"), CONLLU_SAMPLE.replace("\t", " ").replace("\n", "\r\n")]
)
def test_conllu_yields_tagged_or_plain_text(text):
    assert list(read_conllu_sentences(Path("a"), text.splitlines(True), tagged=True)) == [
        "The|DET United_States|GPE do|AUX n't|PART duck|VERB",
        "Donald_Duck|PROPN two|NUM days|NOUN",
    ]
    plain = ["The United States don't duck", "Donald Duck two days"]
    assert list(read_conllu_sentences(Path("a"), text.splitlines(True), tagged=False)) == plain


@given(st.lists(st.builds(TaggedWord, st.text("ab |", max_size=3), TAGS, ENTITIES, st.booleans())))
def test_joining_entities_preserves_all_words(words):
    pieces = [piece.rpartition("|")[0] for piece in format_tagged_text(words).split()]
    assert "_".join(pieces).split("_") == (" ".join(word.form for word in words).split() or [""])


def test_tokenizer_keeps_tag_attached_to_word():
    tokenizer = firth.Tokenizer(tagged=True, stop_words=("the",))
    text = "The|DET St._Louis|GPE ducks, duck|VERB, ,|PUNCT a|b"
    assert tokenizer.tokenize(text) == ["st_louis|GPE", "ducks", "duck|VERB", "a", "b"]
    assert tokenizer.separate_tokens("a|X\n\nb|Y\n").count("\n") == 3
