"""The request field for a filter. `firth.collection.fields.parse_filter` validates it against a version's fields."""

from typing import Annotated, Any

from pydantic import Field

from firth.core.limits import MAX_FILTER_CONDITIONS, MAX_FILTER_DEPTH, MAX_FILTER_OPERANDS

FilterField = Annotated[
    dict[str, Any] | None,
    Field(
        description=(
            "Return only records that match. The filter applies before `k`. Each key is a stored field or the id, and "
            "its value is either a value to equal or an object of operators: `$eq`, `$ne`, `$gt`, `$gte`, `$lt`, "
            "`$lte`, `$in` and `$nin`. All keys must match; `$and` and `$or` take a list of filters. A list field "
            "matches if any element does. `$ne` and `$nin` match the records that `$eq` and `$in` do not, including "
            "those without the field. `null` equals a missing value, and dates are ISO 8601 strings. "
            f"Limits: {MAX_FILTER_CONDITIONS} conditions, {MAX_FILTER_OPERANDS:,} values, and {MAX_FILTER_DEPTH} "
            "levels of `$and` and `$or`."
        ),
        examples=[
            {"party": "Democratic", "year": {"$gte": 1933, "$lt": 1946}},
            {"$or": [{"president": {"$in": ["Lincoln", "Grant"]}}, {"year": {"$lt": 1800}}]},
        ],
    ),
]
