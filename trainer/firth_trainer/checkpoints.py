"""A run's directory in the store, and its checkpoints.

STORE/.checkpoints/ID/ids           the corpus, as token ids
STORE/.checkpoints/ID/run.json      a `RunRecord`; written with the first checkpoint
STORE/.checkpoints/ID/tables.npz    the tables and a `TrainingProgress`; replaced atomically by each checkpoint

A running process holds the lock on its directory.
"""

import shutil
import zipfile
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from pydantic import BaseModel

from firth.errors import InputError
from firth.utils.progress import log_warning
from firth_store.atomic_io import fsync_path, open_atomic
from firth_store.locks import lock_directory
from firth_store.manifest import SourceFile
from firth_store.orphan_cleanup import CHECKPOINT_FILE, make_unique_path
from firth_store.store import Store
from firth_trainer.core.base_trainer import Trainer
from firth_trainer.core.training_loop import TrainingProgress
from firth_trainer.corpus.corpus import IDS_FILE, Corpus
from firth_trainer.memmap import MappedInt32File

_RECORD_FILE = "run.json"
_READ_ERRORS = (OSError, ValueError, LookupError, EOFError, zipfile.BadZipFile)


class RunRecord(BaseModel):
    """The part of a run's state that does not change during training. The field names are stored in `run.json`."""

    name: str
    options: dict[str, Any]
    tokenizer_rules: Literal[1, 2] = 1
    word_forms: dict[str, str] = {}  # the stem or lemma of each form
    evaluation: list[Path]
    sources: list[SourceFile]
    tokens: int
    length: int  # the number of ids; 0 if they are not the whole corpus, so that the files must be read again
    files: list[Path] = []
    words: list[str]
    counts: list[int]
    word_totals: list[int] | None = None  # as in `Corpus`


class SavedRun(BaseModel):
    """A checkpoint without its tables."""

    record: RunRecord
    progress: TrainingProgress


class RunDirectory:
    """The directory that holds one run's checkpoint."""

    def __init__(self, path: Path) -> None:
        self.path = path

    @classmethod
    def create(cls, store: Store) -> Self:
        """Create an empty directory for a new run."""
        path = make_unique_path(store.ensure_checkpoints_directory())
        path.mkdir()
        return cls(path)

    def lock(self, wait: bool = False) -> AbstractContextManager[None]:
        """Lock the directory. Unless `wait` is set, raise `BlockingIOError` if another process holds the lock."""
        return lock_directory(self.path, wait)

    def delete(self) -> None:
        """Delete the directory. The tables go first, so that a partly deleted run is never resumed."""
        (self.path / CHECKPOINT_FILE).unlink(missing_ok=True)
        shutil.rmtree(self.path, ignore_errors=True)

    @property
    def is_resumable(self) -> bool:
        """Whether a checkpoint has been saved."""
        return (self.path / CHECKPOINT_FILE).exists()

    def save_checkpoint(self, record: RunRecord, corpus: Corpus, trainer: Trainer, progress: TrainingProgress) -> None:
        """Durably replace the checkpoint. The first call also writes `record` and flushes the token ids."""
        if not self.is_resumable:
            corpus.memmap.flush()
            with open_atomic(self.path / _RECORD_FILE) as file:
                file.write(record.model_dump_json().encode())
            fsync_path(self.path.parent)
        with open_atomic(self.path / CHECKPOINT_FILE) as file:
            np.savez(file, allow_pickle=False, progress=progress.model_dump_json().encode(), **trainer.get_tables())

    def read_state(self, name: str) -> SavedRun | None:
        """Return the saved state, or None if the run has another name or is damaged. Damage is logged."""
        try:
            record = RunRecord.model_validate_json((self.path / _RECORD_FILE).read_bytes())
            if record.name != name:
                return None
            with np.load(self.path / CHECKPOINT_FILE) as arrays:
                return SavedRun(record=record, progress=TrainingProgress.model_validate_json(arrays["progress"].item()))
        except _READ_ERRORS as error:
            log_warning(str(self._make_damage_error(error)))
            return None

    def load_corpus(self, record: RunRecord, memory: int) -> Corpus:
        """Map the saved token ids, under a memory budget of `memory` bytes.

        Raises:
            InputError: The ids are missing or do not match the vocabulary.
        """
        try:
            with (self.path / IDS_FILE).open("r+b") as file:
                memmap = MappedInt32File(file, memory)
            ids = memmap.array[: record.length]
            if len(ids) < record.length or ids.min() < -1 or ids.max() >= len(record.words) or ids[-1] != -1:
                raise ValueError(f"{IDS_FILE} does not match the vocabulary")  # The kernels do not check bounds.
        except _READ_ERRORS as error:
            raise self._make_damage_error(error) from error
        memmap.release_pages()
        counts = np.array(record.counts, np.int64)
        word_totals = None if record.word_totals is None else np.array(record.word_totals, np.int64)
        return Corpus(record.words, counts, ids, memmap, record.tokens, record.sources, word_totals=word_totals)

    def restore_tables(self, trainer: Trainer) -> None:
        """Overwrite the tables of `trainer` with the saved ones.

        Raises:
            InputError: A table is missing, unreadable or of the wrong shape.
        """
        try:
            with np.load(self.path / CHECKPOINT_FILE) as arrays:
                for name, table in trainer.get_tables().items():
                    table[...] = arrays[name]
        except _READ_ERRORS as error:
            raise self._make_damage_error(error) from error
        trainer.commit_tables()

    def _make_damage_error(self, error: Exception) -> InputError:
        return InputError(f"The checkpoint in {self.path} is damaged: {error}. Delete that directory, and train again.")


class InterruptedRun(NamedTuple):
    """A run that has a checkpoint and no running process."""

    run: RunDirectory
    state: SavedRun


def list_interrupted_runs(store: Store, name: str) -> list[InterruptedRun]:
    """Return the resumable runs of `name`, latest first. Also delete what killed runs left without a checkpoint."""
    store.delete_orphans()
    runs_by_mtime = {}
    for path in store.ensure_checkpoints_directory().glob(f"*/{CHECKPOINT_FILE}"):
        run = RunDirectory(path.parent)
        with suppress(BlockingIOError, FileNotFoundError), run.lock():
            if run.is_resumable and (state := run.read_state(name)):
                runs_by_mtime[path.stat().st_mtime, path] = InterruptedRun(run, state)
    return [runs_by_mtime[key] for key in sorted(runs_by_mtime, reverse=True)]
