"""Writes records' fields to a directory, without the rest of a collection."""

from types import SimpleNamespace

from firth.collection.fields import FieldStore, FieldWriter, parse_filter
from firth_store.draft import Draft
from firth_store.version import Version


class FieldFixture:
    """The fields of `records`, whose ids default to r0, r1 and so on. "text" is the text field."""

    def __init__(self, directory, records, ids=None, values_are_text=False, known_types=None):
        self.directory, self.row_count = directory, len(records)
        writer = FieldWriter(Draft(directory), "segment-0.", "sku", ["text"], known_types)
        writer.add(ids or [f"r{row}" for row in range(len(records))], records, values_are_text)
        self.types = writer.finish()
        self.store = self.open_store()

    def open_store(self):
        files = {path.name: SimpleNamespace(size=path.stat().st_size) for path in self.directory.iterdir()}
        version = Version("draft", self.directory, SimpleNamespace(files=files))
        return FieldStore(version, "segment-0.", self.types, self.row_count)

    def find_rows(self, filter):
        return list(self.store.evaluate(parse_filter(filter, self.types)))

    def get_values(self, name):
        return [self.store.get_fields(row).get(name) for row in range(self.row_count)]
