"""Reads a BEIR-style directory: queries, relevance judgements and, optionally, a corpus."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from firth.corpus.fields import ABSENT, format_field_names, format_id, get_field, is_path_component
from firth.corpus.files import FileOpener
from firth.corpus.structured import read_json_values
from firth.errors import InputError
from firth.evaluation.qrels import Qrels, read_qrels
from firth.utils.files import format_file_name, format_path, get_uncompressed_name, translate_read_errors
from firth.utils.progress import log_warning
from firth.utils.text_files import get_default_encoding

DEFAULT_SPLIT = "test"
TEXT_FIELDS = ("title", "text")
_ID_FIELDS = ("_id", "id")
_JSON_SUFFIXES, _QRELS_SUFFIXES = (".jsonl", ".json"), (".tsv", ".txt", ".csv", ".trec", "")
_EXPECTED = f"A retrieval dataset is a directory with queries.jsonl, and qrels.tsv or qrels/{DEFAULT_SPLIT}.tsv."


@dataclass(frozen=True)
class RetrievalDataset:
    """The judged queries of a directory. `queries` and `qrels` have the same keys."""

    directory: Path
    queries: dict[str, str]  # id -> text
    qrels: Qrels
    qrels_name: str  # the judgements' path, relative to `directory`
    corpus_path: Path | None
    encoding: str
    skipped: list[str]  # the titles above the judgements

    @property
    def name(self) -> str:
        """The directory's own name, even if it was given as "."."""
        return format_file_name(Path(os.path.abspath(self.directory)))  # noqa: PTH100  `resolve` would follow links.

    def iterate_corpus(self) -> Iterator[dict[str, Any]]:
        """Yield the `id`, `title` and `text` of each document. Raise InputError if there is no valid corpus."""
        if self.corpus_path is None:
            raise InputError(
                f"{self.directory} has no corpus.jsonl. Add it, or evaluate a collection that has the judged records."
            )
        return _iterate_records(self.corpus_path, self.encoding)


def read_retrieval_dataset(directory: Path, split: str | None = None, encoding: str | None = None) -> RetrievalDataset:
    """Read the judgements of `split`, and their queries. The corpus is read later, if at all.

    Raises:
        InputError: A file is missing or malformed, or no judged query is among the queries.
    """
    encoding = encoding or get_default_encoding()
    if not (queries_path := _find_file(directory, "queries", _JSON_SUFFIXES)):
        raise InputError(f"{directory} has no queries.jsonl. {_EXPECTED}")
    qrels_path = _find_qrels(directory, split)
    qrels, skipped = read_qrels(qrels_path, encoding)
    queries = {}
    for record in _iterate_records(queries_path, encoding):
        if record["id"] in qrels:
            if not isinstance(text := record["text"], str):
                raise InputError(
                    f"{queries_path}: the text of {record['id']!r:.80} is {text!r:.80}, expected a string."
                )
            queries[record["id"]] = text
    if absent := [query_id for query_id in qrels if query_id not in queries]:
        description = f"{queries_path} lacks {len(absent):,} of the {len(qrels):,} queries that {qrels_path} judges"
        if not queries:
            raise InputError(f"{description}, such as {absent[0]!r:.80}. The first column must hold the queries' ids.")
        log_warning(f"{description}, such as {absent[0]!r:.80}. They are not counted.")
    return RetrievalDataset(
        directory=directory,
        queries=queries,
        qrels={query_id: qrels[query_id] for query_id in queries},
        qrels_name=format_path(qrels_path.relative_to(directory)),
        corpus_path=_find_file(directory, "corpus", _JSON_SUFFIXES),
        encoding=encoding,
        skipped=skipped,
    )


def _list_files(directory: Path) -> list[Path]:
    with translate_read_errors(directory):
        return sorted(path for path in directory.iterdir() if not path.is_dir() and not path.name.startswith("."))


def _find_file(directory: Path, stem: str, suffixes: tuple[str, ...]) -> Path | None:
    """Return the file with this stem and one of `suffixes`, in any letter case and optionally compressed."""
    names = {(stem + suffix).casefold() for suffix in suffixes}
    paths = [path for path in _list_files(directory) if get_uncompressed_name(path).casefold() in names]
    if len({get_uncompressed_name(path) for path in paths}) > 1:
        raise InputError(f"{directory} has both {paths[0].name} and {paths[-1].name}. Remove or rename one of them.")
    return paths[0] if paths else None  # An uncompressed file sorts before its compressed copy.


def _find_qrels(directory: Path, split: str | None) -> Path:
    if split is None and (path := _find_file(directory, "qrels", _QRELS_SUFFIXES)):
        return path
    splits_directory = directory / "qrels"
    if not (splits_directory.is_dir() and (paths := _list_files(splits_directory))):
        if split is None:
            raise InputError(f"{directory} has no relevance judgements. {_EXPECTED}")
        raise InputError(f"`split` is {split!r}, but {directory} has no splits in a qrels directory. Omit `split`.")
    if path := _find_file(splits_directory, split or DEFAULT_SPLIT, _QRELS_SUFFIXES):
        return path
    splits = format_field_names(Path(get_uncompressed_name(path)).stem for path in paths)
    raise InputError(f"{splits_directory} has no split {split or DEFAULT_SPLIT!r}. Set `split` to one of {splits}.")


def _iterate_records(path: Path, encoding: str) -> Iterator[dict[str, Any]]:
    """Yield the `id`, `title` and `text` of each record of a JSON or JSON Lines file."""
    line_numbers: dict[str, int] = {}
    fields = (*_ID_FIELDS, *TEXT_FIELDS)
    with translate_read_errors(path):
        for file in FileOpener(None, encoding, "text", lambda _size: None).open_files([path]):
            values = read_json_values(file.chunks, lambda key: is_path_component(key, fields), file.format == "jsonl")
            for line_number, record in values:
                location = f"{path}, line {line_number:,}"
                raw_id = next((value for name in _ID_FIELDS if (value := get_field(record, name)) is not ABSENT), None)
                title, text = get_field(record, "title"), get_field(record, "text")
                if (record_id := format_id(raw_id, location)) is None or text is ABSENT:
                    raise InputError(f'{location}: expected an object with "_id" and "text", found {record!r:.200}.')
                if record_id in line_numbers:
                    raise InputError(
                        f"{location}: the id {record_id!r:.80} is also on line {line_numbers[record_id]:,}. "
                        "Give each record its own id."
                    )
                line_numbers[record_id] = line_number
                yield {"id": record_id, "title": None if title is ABSENT else title, "text": text}
    if not line_numbers:
        raise InputError(f'{path} has no records. Expected JSON Lines with "_id" and "text".')
