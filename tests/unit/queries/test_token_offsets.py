"""The character offsets of tokens in a query's text."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from firth.queries.contextual.token_offsets import find_token_offsets
from firth.text.tokenizer import Tokenizer


@pytest.mark.parametrize(
    ("options", "tokens", "expected"),
    [
        ({}, None, ["The", "Ponies", "can’t", "see", "İzmir", "ﬁne", "New", "York"]),
        ({"stem": "en", "stop_words": ("the", "see")}, None, ["Ponies", "can’t", "İzmir", "ﬁne", "New", "York"]),
        (
            {"normalise": "NFKC"},
            ["the_ponies", "can't", "see_izmir_fine", "new_york"],
            ["The  Ponies", "can’t", "see (İzmir), ﬁne", "New-York"],
        ),
    ],
)
def test_token_offsets_point_to_original_text(options, tokens, expected):
    text, tokenizer = "The  Ponies can’t\nsee (İzmir), ﬁne New-York!", Tokenizer(**options)
    actual = [text[start:end] for start, end in find_token_offsets(tokens or tokenizer.tokenize(text), text, tokenizer)]
    assert [span.replace("\n", " ") for span in actual] == expected


@given(st.text("aAé'’_- .\n\u0301\u00ad東京は", max_size=30), st.sampled_from(["words", "whitespace"]))
def test_each_offset_span_contains_its_token(text, name):
    tokenizer = Tokenizer(name=name)
    tokens = tokenizer.tokenize(text)
    for token, (start, end) in zip(tokens, find_token_offsets(tokens, text, tokenizer), strict=True):
        assert token in tokenizer.normalise_word(text[start:end])
