"""Invalid arguments of `firth.compress`."""

import pytest

import firth


def test_projection_overflow_publishes_nothing(store):
    firth.publish("m", ["a", "b"], [[3e38, 3e38, 3e38], [3e38, 2e38, 3e38]])
    with pytest.raises(firth.InputError, match="overflow float32"):
        firth.compress("m", dim=1)
    assert store.list_names() == ["m"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"words": 0}, "`words` must be at least 1, got 0"),
        ({"dim": 0}, "`dim` must be from 1 to 3"),
        ({"dim": 4}, "`dim` must be from 1 to 3, the dimension of royal@1, got 4"),
        ({"precision": "int4"}, "`precision`.*'int4'"),
    ],
)
def test_out_of_range_argument_is_named_and_publishes_nothing(royal_model, store, options, message):
    with pytest.raises(firth.InputError, match=message):
        firth.compress("royal", **options)
    assert store.list_names() == ["royal"]
