"""Filters, compared with a plain Python evaluation, and their errors and limits."""

import random
import re
import tempfile
from datetime import date
from functools import reduce
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import firth
from firth.collection.fields import parse_filter
from firth.errors import DamagedVersionError, InputError
from tests.support.field_stores import FieldFixture
from tests.support.filters import VALUES_BY_FIELD, make_filter_strategy, make_record_strategy, matches_filter

TYPES = {"sku": "id", "text": "text", "genre": "string", "year": "number", "day": "date", "is_new": "boolean"}


@pytest.mark.slow
@settings(max_examples=40, suppress_health_check=list(HealthCheck))
@given(
    st.dictionaries(VALUES_BY_FIELD["name"], make_record_strategy(), min_size=3, max_size=10),
    st.lists(make_filter_strategy(VALUES_BY_FIELD | {"sku": VALUES_BY_FIELD["name"]}), min_size=3, max_size=3),
)
def test_filters_agree_with_plain_python(records_by_id, filters):
    records = list(records_by_id.values())
    with tempfile.TemporaryDirectory() as directory:
        fields = FieldFixture(
            Path(directory), records, list(records_by_id), known_types=dict.fromkeys(VALUES_BY_FIELD, "null")
        )
        fields.store.check_files()
        for row, record in enumerate(records):
            assert fields.store.get_fields(row) == {name: value for name, value in record.items() if value is not None}
        for filter in filters:
            expected = [matches_filter(record | {"sku": key}, filter) for key, record in records_by_id.items()]
            assert fields.find_rows(filter) == np.flatnonzero(expected).tolist()


@pytest.mark.slow
def test_large_columns_agree_with_plain_python(tmp_path):
    """Covers cached blocks, several batches, vectorised $in, and the radix sort of long strings with equal prefixes."""
    generator = random.Random(0)
    values_by_field = {
        "size": lambda: generator.choice([5, generator.randrange(2_000)]),
        "text": lambda: "x" * generator.choice([0, 30, 1_100, 1_100]) + str(generator.randrange(3_000)),
        "tags": lambda: "y" * generator.choice([0, 70]) + str(generator.randrange(50)),
    }
    records = [{name: make_value() for name, make_value in values_by_field.items()} for _ in range(6_000)]
    for record in records:
        record["tags"] = [record["tags"], values_by_field["tags"]()]
    fields = FieldFixture(tmp_path, records)
    for name, make_value in values_by_field.items():
        for operations in [
            {"$eq": make_value()},
            {"$gt": make_value()},
            {"$gte": make_value(), "$lt": make_value()},
            {"$lte": make_value()},
            {"$in": [make_value() for _ in range(12)]},
        ]:
            expected = [row for row, record in enumerate(records) if matches_filter(record, {name: operations})]
            assert fields.find_rows({name: operations}) == expected
    assert fields.find_rows({"id": {"$in": [f"r{row}" for row in range(0, 20_000, 2)]}}) == list(range(0, 6_000, 2))


def test_missing_values_and_lists_follow_mongodb(tmp_path):
    fields = FieldFixture(tmp_path, [{"size": [1, 9]}, {"size": 5}, {"size": []}, {}])
    assert fields.find_rows({"size": {"$ne": 1}}) == [1, 2, 3]
    assert fields.find_rows({"size": {"$nin": [9, 5]}}) == [2, 3]
    assert fields.find_rows({"size": {"$gt": 4, "$lt": 6}}) == [0, 1]
    assert fields.find_rows({"size": {"$ne": None}}) == [0, 1]
    assert fields.find_rows({}) == [0, 1, 2, 3]


def test_python_operands_and_integer_ids_are_converted(tmp_path):
    fields = FieldFixture(tmp_path, [{"day": "2020-01-01", "size": 1}, {"day": "2021-01-01", "size": 2}], ["7", "8"])
    assert fields.find_rows({"day": {"$gt": date(2020, 6, 1)}}) == [1]
    assert fields.find_rows({"size": np.int64(1)}) == [0]
    assert fields.find_rows({"size": {"$lt": 10**400}}) == [0, 1]
    assert fields.find_rows({"sku": {"$in": [8, 9]}}) == [1]


def test_equal_filters_have_equal_hashes():
    first, second, third = (parse_filter({"year": {"$in": years}}, TYPES) for years in ([1, 2], [2.0, 1], [1, 3]))
    assert len({first, second, third}) == 2


@pytest.mark.parametrize(
    ("filter", "message"),
    [
        ({"Gnre": "a"}, "unknown field 'Gnre'. Did you mean 'genre'?"),
        ({"year": {"gte": 1}}, "unknown operator 'gte'. Did you mean '$gte'?"),
        ({"$not": {"year": 1}}, "unknown operator '$not'"),
        ({"$gt": 1}, "$gt needs a field"),
        ({"year": "1990"}, "has '1990', expected a finite number: the field has type number"),
        ({"year": True}, "expected a finite number"),
        ({"year": float("nan")}, "expected a finite number"),
        ({"year": {"$gt": None}}, "expected a finite number"),
        ({"is_new": 1}, "expected true or false"),
        ({"genre": 10**5000}, "has a number, expected a string"),
        ({"genre": ["a", "b"]}, "Use $in"),
        ({"genre": {"$in": "a"}}, "expected a list"),
        ({"genre": {"$in": [{"a": 1}]}}, "expected a string"),
        ({"genre": {}}, "empty object"),
        ({"day": "2020-02-30"}, "expected an ISO 8601 date"),
        ({"sku": {"$gt": 5}}, "expected a string"),
        ({"$or": []}, "non-empty list"),
        ({"$and": [1]}, "expected an object"),
        (reduce(lambda inner, _: {"$and": [inner]}, range(17), {"year": 1}), "limit of 16"),
        ({"$or": [{"year": 1}] * 257}, "limit of 256"),
        ({"$or": [{}] * 257}, "limit of 256"),
        ({"year": {"$in": [1] * 20_001}}, "the limit is 20,000"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_filter_is_an_input_error(filter, message):
    with pytest.raises(InputError, match=re.escape(message)):
        parse_filter(filter, TYPES)


@pytest.mark.parametrize(
    ("pattern", "corrupt"),
    [
        ("*.rows.npy", lambda array: array + 2),
        ("*.rows.npy", lambda array: array[:1]),
        ("*.keys.npy", lambda array: np.zeros(len(array))),
        ("*.elements.npy", lambda array: array + 5),
        ("*texts.offsets.npy", lambda array: array - 3),
        ("*values.offsets.npy", lambda array: array * 0),
    ],
)
def test_check_files_detects_inconsistent_files(tmp_path, pattern, corrupt):
    fields = FieldFixture(tmp_path, [{"text": "a", "tags": ["x" * 70]}, {"text": "b", "tags": ["y"]}])
    for path in tmp_path.glob(pattern):
        np.save(path, corrupt(np.load(path)))
    with pytest.raises(DamagedVersionError):
        fields.open_store().check_files()


@pytest.mark.slow
def test_search_agrees_with_plain_python_after_updates():
    """The padding keeps the first segment from being merged, so that it has deleted rows and lacks some columns."""
    generator = np.random.default_rng(0)

    def add_vectors(records_by_id):
        return [record | {"id": key, "vector": generator.normal(size=2)} for key, record in records_by_id.items()]

    ids = st.sampled_from("abcdefgh")
    initial = {
        "a": {"text": "a", "name": "a", "size": 1, "is_new": True, "day": "2020-01-01", "tags": ["a"], "codes": [1]}
    }
    initial |= {"b": {"size": 1.5}} | {f"padding-{index}": {} for index in range(1_000)}
    fields = [name for name in VALUES_BY_FIELD if name != "text"]
    parent = firth.index(add_vectors(initial), "base", vector_field="vector", text_field="text", field=fields)

    @settings(max_examples=6, suppress_health_check=list(HealthCheck))
    @given(
        st.lists(st.dictionaries(ids, make_record_strategy(), min_size=3, max_size=5), min_size=2, max_size=2),
        st.lists(make_filter_strategy(VALUES_BY_FIELD | {"id": ids}), min_size=6, max_size=6),
    )
    def check_updates(updates, filters):
        model, records = parent, dict(initial)
        for index, update in enumerate(updates):
            model = firth.index(add_vectors(update), "updated", parent=model, delete=[f"padding-{index}"])
            records |= update
            del records[f"padding-{index}"]
        for filter in filters:
            expected = {key for key, record in records.items() if matches_filter(record | {"id": key}, filter)}
            assert {hit.id for hit in model.search(vector=[1, 0], k=2_000, filter=filter).results} == expected

    check_updates()
