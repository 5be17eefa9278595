"""Type inference and conversion of record fields."""

import re
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow
import pytest

from firth.collection.fields import normalize_record
from firth.errors import InputError
from tests.support.field_stores import FieldFixture


def write_values(directory, values, values_are_text=False, known_type=None):
    records = [{"value": value} for value in values]
    return FieldFixture(directory, records, None, values_are_text, known_type and {"value": known_type})


@pytest.mark.parametrize(
    ("cells", "expected_type", "expected_values"),
    [
        (["1990", "", " -2.5 ", "1e-05", "1.5E+10"], "number", [1990, None, -2.5, 1e-05, 1.5e10]),
        (["-0", "", "2.50"], "number", [0, None, 2.5]),
        (["9007199254740993"], "number", [9007199254740993]),
        (["1", "NA", "#N/A"], "number", [1, None, None]),
        (["TRUE", "false", "True"], "boolean", [True, False, True]),
        (["2020-01-31", "2020-01-31 10:00:00+01:00"], "date", None),
        (["['a', \"b's\"]", "[]", '["\\u00e9"]', "['c' 'd']"], "string[]", [["a", "b's"], [], ["é"], ["c", "d"]]),
        (["[1, 2.5]", "[1. 2.]"], "number[]", [[1, 2.5], [1.0, 2.0]]),
        (["12", "007"], "string", None),
        (["12", "1e5"], "string", None),
        (["+4420"], "string", None),
        (["1" * 25], "string", None),
        (["NA", " US "], "string", ["NA", "US"]),
        (["2020-02-30"], "string", None),
        (["[1]", "[draft]"], "string", None),
        (["", " "], "null", [None, None]),
    ],
)
def test_column_is_typed_from_all_cells(tmp_path, cells, expected_type, expected_values):
    fields = write_values(tmp_path, cells, values_are_text=True)
    assert fields.types["value"] == expected_type
    assert repr(fields.get_values("value")) == repr(expected_values or cells)
    for row, cell in enumerate(cells):
        assert normalize_record({"value": cell}, fields.types, values_are_text=True) == fields.store.get_fields(row)


def test_cell_in_a_late_batch_changes_the_type_with_a_warning(tmp_path, caplog):
    fields = write_values(tmp_path, ["12"] * 5_000 + ["12a"], values_are_text=True)
    assert fields.store.get_fields(0) == {"value": "12"}
    assert "record 'r0' has a number, '12', but record 'r5000' has a string, '12a'" in caplog.text


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,5", "2"], "Write numbers as"),
        (["31/12/2024"], "dates as 2024-12-31"),
        (["31 Jan 2024"], "dates as"),
        (["2024/01/31 10:00"], "dates as"),
        (["1", "NA"], "as missing"),
    ],
)
def test_ambiguous_cells_log_a_warning(tmp_path, caplog, cells, expected):
    write_values(tmp_path, cells, values_are_text=True)
    assert expected in caplog.text


@pytest.mark.parametrize(
    ("values", "expected_type", "expected_values"),
    [
        ([np.int64(3), np.float32(0.1), Decimal("2.50"), pyarrow.scalar(4)], "number", [3, 0.1, 2.5, 4]),
        ([float("nan"), pd.NA, pd.NaT, np.datetime64("NaT", "s"), np.True_], "boolean", [None] * 4 + [True]),
        (
            [date(2020, 1, 2), datetime(2020, 1, 2, tzinfo=timezone(timedelta(hours=1))), "2020-01-02"],
            "date",
            ["2020-01-02", "2020-01-02T00:00:00+01:00", "2020-01-02"],
        ),
        (
            [pd.Timestamp("2020-01-02 03:04"), np.datetime64("2020-01-02T03:04", "ns")],
            "date",
            ["2020-01-02T03:04:00"] * 2,
        ),
        ([np.array(["a", "b"]), ("c", None), "d"], "string[]", [["a", "b"], ["c", None], "d"]),
        (["1990", "true", "2020-01-02", ""], "string", ["1990", "true", "2020-01-02", ""]),
    ],
)
def test_typed_values_become_json_values(tmp_path, values, expected_type, expected_values):
    fields = write_values(tmp_path, values)
    assert fields.types["value"] == expected_type
    assert repr(fields.get_values("value")) == repr(expected_values)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([None, 1990, "1991"], "record 'r2' has a string, '1991', but record 'r1' has a number, 1990"),
        ([1, True], "record 'r1' has a boolean, True, but record 'r0' has a number"),
        (["2020-01-01", date(2020, 1, 1), "soon"], "record 'r2' has a string, 'soon', but record 'r1' has a date"),
        ([[1, "a"]], "has a list, [1, 'a'] of mixed types"),
        ([1, {"a": 1}], "of record 'r1' has an object"),
        ([[[1]]], "nested list"),
        ([2**64], "more than 64 bits"),
        ([float("inf")], "expected a finite number"),
        ([b"a"], "type bytes"),
        (["a", "\ud800"], "Cannot store record 'r1'"),
    ],
)
def test_invalid_values_are_input_errors(tmp_path, values, message):
    with pytest.raises(InputError, match=re.escape(message)):
        write_values(tmp_path, values)


@pytest.mark.parametrize(
    ("known_type", "cell", "expected_type", "expected_value"),
    [
        ("string", "12", "string", "12"),
        ("string", "[1]", "string", "[1]"),
        ("string[]", "12", "string[]", "12"),
        ("number", "[1]", "number[]", [1]),
        ("number", "", "number", None),
        ("null", "12", "number", 12),
    ],
)
def test_update_keeps_the_known_type(tmp_path, known_type, cell, expected_type, expected_value):
    fields = write_values(tmp_path, [cell], values_are_text=True, known_type=known_type)
    assert (fields.types["value"], fields.get_values("value")) == (expected_type, [expected_value])


def test_update_with_another_type_is_an_input_error(tmp_path):
    with pytest.raises(InputError, match="record 'r0' has a string, 'soon', but the field has type date"):
        write_values(tmp_path, ["soon"], known_type="date")
