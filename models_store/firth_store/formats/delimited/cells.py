"""Single cells: classifying them as numbers, missing values or labels, and escaping them for spreadsheets."""

import re

_NUMBER = re.compile(r"[-+−]?(?:\d+(?:\.\d*|,\d+)?|[.,]\d+)(?:[eE][-+]?\d{1,3})?", re.ASCII)
_MISSING_VALUE = re.compile(r"[-+#]?(?:n/?a|nan|null|none|inf(?:inity)?|missing|tbd|unknown)", re.IGNORECASE)
_FORMULA_START = r"\s*[-=+@－＝＋＠]"
_FORMULA = re.compile(rf"[\t\r]|{_FORMULA_START}")
# Spreadsheets may also split a TSV line at commas and semicolons.
_NEEDS_QUOTING = re.compile(rf'^\s*"|[\t\r\n]|[,;](?:{_FORMULA_START}|\s*")')


def is_number(cell: str) -> bool:
    """Whether `cell` is a decimal number, with a decimal point or a decimal comma. NaN and infinity are excluded."""
    return _NUMBER.fullmatch(cell) is not None


def parse_number(cell: str) -> float:
    """Convert a cell that satisfies `is_number`."""
    return float(cell.replace(",", ".").replace("−", "-"))


def is_missing_value(cell: str) -> bool:
    """Whether `cell` is a placeholder for a number, such as `N/A`, `NaN` or `null`."""
    return _MISSING_VALUE.fullmatch(cell) is not None


def is_label(cell: str) -> bool:
    """Whether `cell`, above a numeric column, is that column's name rather than a missing or malformed value."""
    return bool(re.match(r"[^\W\d]", cell)) and not is_missing_value(cell) and not re.search(r"\d[.,]\d", cell)


def escape_cell(cell: str) -> str:
    """Return `cell` as a TSV field that a spreadsheet neither evaluates nor merges with other fields.

    A formula gets a leading apostrophe: `=1+1` becomes `'=1+1`. Space-separated numbers are unchanged.
    """
    if _FORMULA.match(cell) and not all(map(is_number, cell.split(" "))):
        cell = f"'{cell}"
    return '"{}"'.format(cell.replace('"', '""')) if _NEEDS_QUOTING.search(cell) else cell
