"""The errors and limits that all file readers share."""

from firth_store.errors import InputError

MAX_WORD_BYTES = 65_536
SAMPLE_BYTES = 1 << 21  # the buffer size of input streams, and so the most that `peek` returns; exceeds any valid row
TRUNCATION_REMEDY = "If the download was interrupted, download the file again."


class FormatError(InputError):
    """A file's content is invalid. The message starts in lower case, because the caller prefixes the file's path."""


class TruncatedFileError(FormatError):
    """A file ends early. Its complete rows have already been yielded."""


def format_excerpt(raw: bytes) -> str:
    """Return the first 60 bytes of `raw` as a quoted string, for an error message."""
    return repr(raw[:60].decode(errors="replace") + ("..." if len(raw) > 60 else ""))
