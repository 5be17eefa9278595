"""Formatting of the numbers and word lists in `meaning` sentences, tables and reports."""

from collections.abc import Sequence

SIGNIFICANCE_LEVEL = 0.05
_EXAMPLE_COUNT = 2


def format_number(value: float) -> str:
    """Format `value` with three decimals and no negative zero."""
    return f"{value:z.3f}"


def format_p_value(p_value: float | None) -> str:
    """Format a p-value as `0.042` or `<0.001`. None gives an empty string."""
    return "" if p_value is None else "<0.001" if p_value < 0.001 else f"{p_value:.3f}"


def format_interval(interval: tuple[float, float] | None) -> str:
    """Format an interval as `0.100 to 0.300`. None gives an empty string."""
    return f"{format_number(interval[0])} to {format_number(interval[1])}" if interval else ""


def format_estimate(value: float, interval: tuple[float, float]) -> str:
    """Format an estimate as `0.200, 95% interval 0.100 to 0.300`."""
    return f"{format_number(value)}, 95% interval {format_interval(interval)}"


def format_examples(words: Sequence[str]) -> str:
    """Describe a word list by its first entries: `words like 'she' and 'her'`."""
    return f"words like {' and '.join(repr(word[:40]) for word in words[:_EXAMPLE_COUNT])}"


def capitalise_first(text: str) -> str:
    """Upper-case the first character. Unlike `str.capitalize`, this leaves the others unchanged."""
    return text[:1].upper() + text[1:]
