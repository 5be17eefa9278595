"""A plain Python evaluation of filters, and Hypothesis strategies for records and filters."""

import operator
from datetime import UTC, datetime

from hypothesis import strategies as st

_COMPARISONS = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}
_DATES = [
    "0001-01-01",
    "1969-12-31T23:59:59.999999",
    "2020-01-01",
    "2020-01-01T00:00:00Z",
    "2020-01-01 01:00+01:00",
    "2019-12-31T23:30:00-05:00",
    "9999-12-31T23:59:59.000001",
    "9999-12-31T23:59:59.000002",
]
_NUMBERS = [0, -0.0, 1, 1.0, 1.5, -7, 2**53, 2**53 + 1, float(2**53), 2**64 - 1, 2**64 - 2, 2.0**64, -(2**63), 1e300]
# The prefixes end near the widths at which keys are truncated.
_strings = st.builds(
    operator.add, st.sampled_from(["", "", "x" * 22, "x" * 62, "x" * 99]), st.text("\0aé😀", max_size=2)
)
VALUES_BY_FIELD = {
    "text": _strings,
    "name": _strings,
    "size": st.sampled_from(_NUMBERS),
    "is_new": st.booleans(),
    "day": st.sampled_from(_DATES),
    "tags": _strings,
    "codes": st.sampled_from(_NUMBERS),
}
_LIST_FIELDS = ("tags", "codes")


def make_record_strategy():
    """Return a strategy for a record's fields, any of which may be null or absent."""
    fields = {
        name: st.one_of(values, st.lists(values, max_size=3), st.none()) if name in _LIST_FIELDS else values | st.none()
        for name, values in VALUES_BY_FIELD.items()
    }
    return st.fixed_dictionaries({}, optional=fields)


def make_filter_strategy(values_by_field):
    """Return a strategy for nested filters whose operands are drawn from `values_by_field`."""

    def make_condition(name, values):
        operations = st.one_of(
            st.tuples(st.sampled_from(["$eq", "$ne"]), values | st.none()),
            st.tuples(st.sampled_from(list(_COMPARISONS)), values),
            st.tuples(st.sampled_from(["$in", "$nin"]), st.lists(values | st.none(), max_size=4)),
        )
        return st.tuples(st.just(name), values | st.lists(operations, min_size=1, max_size=2).map(dict))

    conditions = st.one_of([make_condition(*item) for item in values_by_field.items()])
    return st.recursive(
        st.lists(conditions, min_size=1, max_size=2).map(dict),
        lambda filters: st.dictionaries(st.sampled_from(["$and", "$or"]), st.lists(filters, min_size=1, max_size=3)),
        max_leaves=3,
    )


def matches_filter(record, filter):
    """Return whether `record` matches `filter`. The field "day" holds dates."""
    return all(_matches_item(record, name, value) for name, value in filter.items())


def _matches_item(record, name, value):
    if name in ("$and", "$or"):
        return (all if name == "$and" else any)(matches_filter(record, child) for child in value)
    convert = _parse_date if name == "day" else lambda element: element
    stored = record.get(name)
    elements = [
        convert(element) for element in (stored if isinstance(stored, list) else [stored]) if element is not None
    ]

    def matches_operation(key, operand):
        if key in _COMPARISONS:
            return any(_COMPARISONS[key](element, convert(operand)) for element in elements)
        operands = operand if key in ("$in", "$nin") else [operand]
        is_member = any(not elements if item is None else convert(item) in elements for item in operands)
        return is_member == (key in ("$eq", "$in"))

    return all(matches_operation(*item) for item in (value if isinstance(value, dict) else {"$eq": value}).items())


def _parse_date(text):
    parsed = datetime.fromisoformat(text)
    return parsed if parsed.tzinfo else parsed.replace(tzinfo=UTC)
