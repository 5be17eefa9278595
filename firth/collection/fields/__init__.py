"""Storage, types and filters of record fields.

A segment stores each record's fields as JSON (`rows.py`), and each field's values in sorted order (`columns.py`).
"""

from firth.collection.fields.filters import Filter, parse_filter
from firth.collection.fields.store import FieldStore
from firth.collection.fields.writer import FieldWriter, normalize_record

__all__ = ["FieldStore", "FieldWriter", "Filter", "normalize_record", "parse_filter"]
