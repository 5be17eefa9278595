"""`Model.encode`: its input types, its errors and `dimensions`."""

import numpy as np
import pandas as pd
import pytest

import firth
from firth.core.truncation import measure_axis_order
from tests.support.static_models import download_potion, save_static_model

TEXTS = ["The king", "zzz", "apple \ud800", ""]
EXPECTED = np.array([[0.6, 0.8, 0], [0, 0, 0], [0, 0, 1], [0, 0, 0]], np.float32)


@pytest.mark.parametrize(
    "convert",
    [list, tuple, iter, np.array, lambda texts: pd.Series(texts, [7, 5, 3, 1], object)],
    ids=["list", "tuple", "iterator", "array", "series"],
)
def test_sequence_gives_unit_or_zero_rows(royal_model, convert):
    np.testing.assert_allclose(royal_model.encode(convert(TEXTS), "mean"), EXPECTED, rtol=1e-6, strict=True)


def test_string_gives_one_vector_and_empty_list_gives_no_rows(royal_model):
    np.testing.assert_allclose(royal_model.encode("The king", "mean"), EXPECTED[0], rtol=1e-6, strict=True)
    np.testing.assert_array_equal(royal_model.encode([]), EXPECTED[:0], strict=True)


@pytest.mark.parametrize(
    ("texts", "options", "phrase"),
    [
        (["king", None], {}, r"texts\[1\] is None"),
        (pd.Series(["king", "man", None]), {}, r"texts\[2\] is .*missing value"),
        ([b"king"], {}, "Decode it first"),
        ([["king", "man"]], {}, r"texts\[0\] is \['king', 'man'\] \(list\)"),
        (b"king", {}, "of type bytes"),
        (None, {}, "of type NoneType"),
        ({"king", "man"}, {}, "of type set"),
        ({"text": "king"}, {}, "of type dict"),
        (pd.DataFrame({"text": ["king"]}), {}, "Pass one column"),
        ("king", {"weighting": "average"}, "choose one of"),
        ("king", {"dimensions": 0}, "positive integer"),
        ("king", {"dimensions": 2.0}, "positive integer"),
        ("king", {"dimensions": 4}, "has only 3"),
    ],
)
def test_invalid_argument_is_named(royal_model, texts, options, phrase):
    with pytest.raises(firth.InputError, match=phrase):
        royal_model.encode(texts, **options)


def test_static_model_equals_model2vec(store, tmp_path):
    oracle, texts = save_static_model(tmp_path / "static"), ["The dishwasher", "", "café kingdom"]
    model = firth.open(firth.import_vectors(tmp_path / "static", "static").model)
    np.testing.assert_array_equal(model.encode(np.array(texts)), oracle.encode(texts), strict=True)
    np.testing.assert_array_equal(model.encode("king \ud800"), oracle.encode("king ?"), strict=True)
    assert model.encode([]).shape == (0, 16)
    for item in (None, b"king", float("nan"), ["king"]):
        with pytest.raises(firth.InputError, match=r"texts\[1\] is"):
            model.encode(["king", item])


def test_axis_order_of_known_matrices():
    assert measure_axis_order(np.diag([3.0, 2, 1])) == pytest.approx(1)
    assert measure_axis_order(np.diag([1.0, 2, 3])) == pytest.approx(-1)
    assert measure_axis_order(np.array([[2.0, 1], [1, 2]])) == pytest.approx(0)
    assert measure_axis_order(np.eye(3)) == measure_axis_order(np.zeros((3, 3))) == 0


def test_dimensions_need_ordered_axes_which_compression_provides(store):
    generator = np.random.default_rng(0)
    rotation = np.linalg.qr(generator.normal(size=(24, 24)))[0]
    vectors = (generator.normal(size=(500, 24)) / np.arange(1, 25) ** 0.5) @ rotation
    rotated, texts = firth.publish("rotated", [f"w{row}" for row in range(500)], vectors), ["w1 w2", "w3"]
    with pytest.raises(firth.InputError, match=r"not ordered by variance.*firth compress"):
        rotated.encode(texts, dimensions=8)
    np.testing.assert_array_equal(rotated.encode(texts, dimensions=24), rotated.encode(texts))

    compressed = firth.open(firth.compress("rotated", dim=16).model)
    leading = compressed.encode(texts)[:, :8]
    expected = np.vstack([leading / np.linalg.norm(leading, axis=1, keepdims=True), np.zeros(8, np.float32)])
    np.testing.assert_allclose(compressed.encode([*texts, "zzz"], dimensions=8), expected, rtol=1e-5, strict=True)


@pytest.mark.slow
def test_truncated_potion_equals_model2vec_with_fewer_dimensions(store):
    from model2vec import StaticModel

    directory, texts = download_potion(), ["The dishwasher is broken.", "Where is my card?"]
    model = firth.open(firth.import_vectors(directory, "potion").model)
    expected = StaticModel.from_pretrained(directory, dimensionality=64).encode(texts)
    np.testing.assert_allclose(model.encode(texts, dimensions=64), expected, atol=1e-6)
