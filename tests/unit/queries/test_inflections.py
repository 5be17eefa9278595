"""The inflection probe, compared with a brute-force search."""

from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

import firth
from firth.queries.robustness.variant_search import InflectionVariants
from tests.support.inflection_model import FORMS, LEXICON, publish_inflection_model

TEMPLATE = "The {} {} the {} {} who {} the {}."
TEXT = TEMPLATE.format("dog", "loved", "big", "children", "ate", "apple")


@pytest.fixture
def model(store):
    return publish_inflection_model()


def test_variants_preserve_part_of_speech_and_letter_case():
    variants = InflectionVariants("Mice DUCK|VERB, so they saw the ducks in Reading and don't mind.")
    assert variants.text == "Mice DUCK, so they saw the ducks in Reading and don't mind."
    assert [slot.forms for slot in variants.slots] == [
        ["Mice", "Mouse"],
        ["DUCK", "DUCKED", "DUCKING", "DUCKS"],
        ["saw", "see", "seen", "seeing", "sees"],
        ["ducks", "duck"],
        ["mind", "minded", "minding", "minds"],
    ]
    assert variants.render((1, 1, 0, 1, 0)) == "Mouse DUCKED, so they saw the duck in Reading and don't mind."


@given(st.lists(st.sampled_from(["dogs", "The", "|", "NOUN", "saw", " ", "’", "_", "İ", ".", "|VERB"])).map("".join))
def test_original_variant_renders_input_text(text):
    variants = InflectionVariants(text)
    assert variants.render(variants.original) == variants.text
    assert all(variants.text.startswith(slot.forms[0], slot.start) for slot in variants.slots)


def test_greedy_search_finds_global_sentiment_extremes(model):
    texts = [TEMPLATE.format(*forms) for forms in product(*FORMS)]
    scores = {result.text: result.score for result in model.sentiment(texts, lexicon=LEXICON).results}
    down, up, either = (model.inflections(TEXT, direction=name, lexicon=LEXICON) for name in ("down", "up", "either"))
    assert down.variant == min(scores, key=scores.get)
    assert up.variant == max(scores, key=scores.get)
    assert (either.score, either.variant_score) == pytest.approx((scores[TEXT], scores[either.variant]))
    assert abs(either.shift) == pytest.approx(max(abs(score - scores[TEXT]) for score in scores.values()))
    assert either.variants == len(texts)
    assert either.exhaustive is False
    assert either.tried < len(texts) / 4


def test_short_text_is_searched_exhaustively_and_respects_max_changes(model):
    texts = ["The {} {} the {}".format(*forms) for forms in product(FORMS[0], FORMS[4], FORMS[5])]
    scores = {text: model.text_similarity(text, "good children").score for text in texts}
    text = "The dog ate the apple"
    response = model.inflections(text, "good children", direction="down")
    assert response.variant == min(scores, key=scores.get)
    assert response.exhaustive is True
    assert response.tried == 20
    single_edits = [
        variant for variant in scores if sum(a != b for a, b in zip(variant.split(), text.split(), strict=True)) <= 1
    ]
    capped = model.inflections(text, "good children", direction="down", max_changes=1)
    assert capped.variant == min(single_edits, key=scores.get)
    [change] = capped.changes
    assert text[change.start :].startswith(change.original)


def test_uninflectable_text_is_unchanged_and_invalid_options_raise(model):
    response = model.inflections("the who", "good")
    assert response.variant == "the who"
    assert response.shift == 0
    assert response.changes == []
    for options in ({"reference": "good", "lexicon": LEXICON}, {"language": "es"}, {"weighting": "sif"}):
        with pytest.raises(firth.InputError):
            model.inflections(TEXT, **options)
