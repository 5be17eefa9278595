"""`firth align` and `firth translate`."""

import numpy as np
import pytest

import firth
from firth.search.scoring import l2_normalize
from tests.support.comparison_models import TRANSLATION_PAIRS, make_rotation
from tests.support.comparison_models import language_pair as language_pair
from tests.support.helpers import assert_rejected, parse_json_output


def test_translate_embeds_mixed_text(language_pair, run_cli):
    child, b = firth.open(firth.align("a", "b", dictionary=TRANSLATION_PAIRS).model), language_pair[1]
    expected = b.mixed_vector(child, "A1 b2, no b2 zzz")
    result = run_cli("translate", "b", child.ref, "A1 b2, no b2 zzz", "--vector", "--json")
    assert parse_json_output(result) == expected.model_dump()
    top_hit = parse_json_output(run_cli("translate", child.ref, "b", "--text", "a1 b2, no b2", "--json"))["results"][0]
    cosine = l2_normalize(np.array(expected.vector)) @ l2_normalize(b.vectors[2])
    assert top_hit == {"word": "b2", "score": pytest.approx(cosine)}


@pytest.mark.parametrize("dim", [16, 24])
def test_shared_words_align_models_of_different_dimensions(language_pair, run_cli, dim):
    b = language_pair[1]
    firth.publish("other", b.words, np.pad(b.vectors, ((0, 0), (0, 4)))[:, :dim] @ make_rotation(dim))
    result = parse_json_output(run_cli("align", "b", "other", "--json"))
    assert firth.open(result["model"]).dim == dim
    assert result["accuracy"]["at_1"] == 1
    assert bool(result["notes"]) == (dim < b.dim)


def test_too_few_shared_words_are_rejected(language_pair, run_cli, store):
    assert_rejected(run_cli("align", "a", "b"), store, "Found 1 pairs", "--dictionary", names=["a", "b"])


def test_swapped_dictionary_columns_are_detected(language_pair, run_cli, tmp_path):
    (file := tmp_path / "pairs.txt").write_text("".join(f"{second} {first}\n" for first, second in TRANSLATION_PAIRS))
    output = run_cli("align", "a", "b", "--dictionary", file, "--name", "rotated").stdout
    assert "100% first" in output
    assert "second column" in output
