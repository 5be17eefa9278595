"""Suggestions for a word whose vocabulary key has a prefix or a tag."""

import numpy as np
import pytest

import firth

KEYS = ["/c/en/tea_pot", "/c/en/cup", "/c/fr/cup", "дом_NOUN", "duck|VERB", "ENTITY/New_York", "bank.n.01", "and/or"]


def get_suggestions(model, word):
    with pytest.raises(firth.UnknownWordError) as caught:
        model.vector(word)
    return caught.value.suggestions


@pytest.mark.parametrize(
    ("word", "expected"),
    [
        ("tea_pot", ["/c/en/tea_pot"]),
        ("Tea pot", ["/c/en/tea_pot"]),
        ("cup", ["/c/en/cup", "/c/fr/cup"]),
        ("дом", ["дом_NOUN"]),
        ("дом_VERB", ["дом_NOUN"]),
        ("duck", ["duck|VERB"]),
        ("new york", ["ENTITY/New_York"]),
        ("bank", ["bank.n.01"]),
        ("or", []),
    ],
)
def test_unknown_word_suggests_decorated_keys(word, expected):
    assert get_suggestions(firth.publish("m", KEYS, np.eye(len(KEYS))), word) == expected


def test_decorated_keys_are_found_beyond_the_most_frequent_words():
    keys = [*(f"w{row}" for row in range(100_000)), *(f"ENTITY/Place_{row}" for row in range(1_000))]
    model = firth.publish("m", keys, np.ones((len(keys), 1)))
    assert get_suggestions(model, "place 777") == ["ENTITY/Place_777"]
