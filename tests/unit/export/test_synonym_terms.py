"""A synonyms file has no term that Lucene's StandardAnalyzer would reduce to nothing, or to tokens with a gap."""

import pytest

import firth


def list_synonyms(word):
    model = firth.publish("m", ["half", word, "semi"], [[1, 0], [1, 0.1], [1, 0.2]])
    return model.synonyms().solr().splitlines()[2:]


# Lucene 8 yields no token for the first seven. The last two of those are Georgian and Han letters after Unicode 9.
@pytest.mark.parametrize("word", ["½", "²", "①", "½_¾", "\uff9e", "\u1c90", "\u9fea", "a_" + "b" * 256, "𐐀" * 128])
def test_term_without_consecutive_tokens_is_omitted(word):
    assert list_synonyms(word) == ["half => half, semi", "semi => semi, half"]


@pytest.mark.parametrize("word", ["1½", "m²", "Ⅻ", "中国", "ไทย", "ⵜⴰⵎⴰⵣⵉⵖⵜ", "ߒߞߏ", "b" * 255])
def test_term_with_a_token_is_kept(word):
    assert list_synonyms(word)[0] == f"half => half, {word}, semi"
