"""Recording the stem or lemma of each word form while the corpus is read."""

import tempfile
from collections.abc import Iterable
from pathlib import Path

from firth.core.embeddings import Embeddings
from firth.text.drift.forms import WordForms
from firth.text.morphology import Reduction
from firth.text.tokenizer import Tokenizer, strip_tag


class WordFormRecorder:
    """A tokenizer hook that records forms in a temporary file in `directory`, since their number is unbounded.

    If `parent` has no word forms, none are recorded, since they would not cover its vocabulary.

    Attributes:
        tokenizer: The tokenizer with which the corpus must be read.
    """

    def __init__(self, tokenizer: Tokenizer, directory: Path, parent: Embeddings | None) -> None:
        self._file = tempfile.TemporaryFile(dir=directory)  # noqa: SIM115 (closed by `close`)
        hook = parent.reduction_hook if parent else None
        self._parent_forms = hook if isinstance(hook, WordForms) else None
        is_recording = tokenizer.has_morphology and (parent is None or self._parent_forms is not None)
        self.tokenizer = tokenizer.attach_hook(self) if is_recording else tokenizer

    def reduce_token(self, token: str, installed: Reduction) -> str:
        """Return and record the stem or lemma that the `installed` library gives for `token`."""
        if entry := installed(token):  # A parent is rejected unless its stored forms agree with `installed`.
            self._file.write(f"{token} {entry}\n".encode())
        return entry

    def collect_forms(self, words: Iterable[str]) -> dict[str, str]:
        """Return the parent's forms, and the recorded forms whose entries are in `words` or in its phrases."""
        if not self.tokenizer.has_morphology:
            return {}
        entries = set(map(strip_tag, words))
        entries |= {part for entry in entries if "_" in entry for part in entry.split("_")}
        self._file.seek(0)
        pairs = (line[:-1].decode().split(" ", 1) for line in self._file)
        forms = {form: entry for form, entry in pairs if entry in entries}
        return forms | self._parent_forms.read_all() if self._parent_forms else forms

    def close(self) -> None:
        """Delete the temporary file."""
        self._file.close()
