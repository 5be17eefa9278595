"""Opening the input of an import: a file, standard input or an archive member."""

import re
import sys
import tarfile
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from io import BufferedReader
from pathlib import Path
from typing import IO, BinaryIO, NamedTuple

from firth.operations.importer.side_files import ArchiveMember, WordListFinder
from firth.utils.files import get_uncompressed_suffix, open_buffered, translate_read_errors
from firth_store.formats import word_lists
from firth_store.formats.common import FormatError

_NON_DATA = re.compile(r"(^|/)(\.[^/]|__MACOSX/|(readme|licen[cs]e|copying|notice)(\.\w+)?$)|\.(md|pdf|html)$", re.I)
_WORD_LIST = re.compile(r"(^|[/._-])(words|vocab|vocabulary|tokens|metadata)\.|\.(vocab|words|json)$", re.I)


class ImportSource(NamedTuple):
    """An open vector file."""

    stream: BufferedReader  # the decompressed content
    raw: BinaryIO  # the content before decompression, whose offset measures progress
    size: int  # the size of `raw` in bytes, or 0 for a pipe
    member: str | None  # the file's name in its archive
    word_lists: WordListFinder


@contextmanager
def open_import_source(path: Path, member: str | None, words: Path | None, encoding: str) -> Iterator[ImportSource]:
    """Open a vector file. Read errors inside the block become an `InputError` that names `path`.

    Args:
        path: A file, an archive, or "-" for standard input.
        member: The file to read from an archive. By default it is inferred from the members' names.
        words: The word list that the user named, if any.
        encoding: The encoding of the word list.
    """
    with translate_read_errors(path), ExitStack() as stack:
        if (members := _list_archive_members(stack, path)) is not None:
            member = _select_member(members, member, words)
            size, raw = members[member].size, stack.enter_context(members[member].open())
        elif member is not None:
            raise FormatError("`member` applies only to .zip, .npz and .tar archives. Omit it.")
        elif str(path) == "-":
            size, raw = 0, sys.stdin.buffer
        else:
            size, raw = path.stat().st_size, stack.enter_context(path.open("rb"))
        file_path = Path(member or path)
        finder = WordListFinder(file_path, words, members, encoding)
        yield ImportSource(open_buffered(file_path, raw), raw, size, member, finder)


def read_counts(path: Path, encoding: str) -> dict[bytes, int]:
    """Read a file of words and counts, or raise `InputError` if it is unreadable or malformed."""
    with translate_read_errors(path), path.open("rb") as raw:
        return word_lists.read_counts(open_buffered(path, raw), encoding)


def _select_member(members: dict[str, ArchiveMember], member: str | None, words_path: Path | None) -> str:
    """Return the member whose path or base name is `member`, or by default the only one that can be the vectors."""
    names = [name for name in members if not _NON_DATA.search(name)]
    if member is None:
        vector_names = [name for name in names if not _WORD_LIST.search(name) and Path(name) != words_path]
        matrices = [name for name in vector_names if name.lower().endswith((".npy", ".safetensors"))]
        choices = matrices if len(vector_names) == 2 and len(matrices) == 1 else vector_names or names
    else:
        choices = [member] if member in members else [name for name in names if Path(name).name == member]
    if len(choices) != 1:
        problem = f"contains {len(names):,} files" if member is None else f"has no single file named {member!r}"
        raise FormatError(f"the archive {problem}. Choose one with `member`: {', '.join(map(repr, names[:20]))}.")
    return choices[0]


def _list_archive_members(stack: ExitStack, path: Path) -> dict[str, ArchiveMember] | None:
    """Return the archive's files by name, or None if `path` is not an archive.

    Members are only streamed. They are never extracted, so their names cannot cause path traversal.
    """
    if path.suffix.lower() in (".zip", ".npz"):
        archive = stack.enter_context(zipfile.ZipFile(path))
        files = (info for info in archive.infolist() if not info.is_dir())
        return {info.filename: ArchiveMember(info.file_size, partial(_open_in_zip, archive, info)) for info in files}
    if get_uncompressed_suffix(path) in (".tar", ".tgz"):
        tar = stack.enter_context(tarfile.open(path))  # noqa: SIM115
        entries = (info for info in tar if info.isfile())
        return {str(Path(info.name)): ArchiveMember(info.size, partial(tar.extractfile, info)) for info in entries}
    return None


def _open_in_zip(archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> IO[bytes]:
    try:
        return archive.open(info)
    except RuntimeError as error:
        raise FormatError(f"{info.filename} is encrypted or has unsupported compression. Extract it first.") from error
