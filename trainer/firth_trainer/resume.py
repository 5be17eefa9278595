"""Selecting the interrupted run to resume, and deleting obsolete ones."""

from contextlib import suppress
from pathlib import Path

from firth.errors import InputError
from firth.utils.progress import log_progress
from firth_store.manifest import SourceFile, compute_file_checksum
from firth_store.store import Store
from firth_trainer.checkpoints import InterruptedRun, RunRecord, list_interrupted_runs
from firth_trainer.config.options import MACHINE_OPTIONS, OptionValues, format_option_value, is_same_option
from firth_trainer.config.registry import parse_options


def select_run_to_resume(
    store: Store, name: str, files: list[Path], user_options: OptionValues, resume: bool
) -> InterruptedRun | None:
    """Return the latest interrupted run of `name` that matches `files` and `user_options`, or None to start a new run.

    Raises:
        InputError: `resume` is set and no interrupted run matches, or a new run has no `files`.
    """
    runs = list_interrupted_runs(store, name)
    if resume and runs:
        mismatches = [_describe_mismatch(run.state.record, files, user_options) for run in runs]
        if None in mismatches:
            return runs[mismatches.index(None)]
        raise InputError(
            f"The interrupted run of {name} {mismatches[0]}. To continue it unchanged, set only `name` and `resume`. "
            "To start a new run, remove `resume`."
        )
    if not files:
        raise InputError(f"The store has no interrupted run of {name} to resume. Pass a corpus to start a new run.")
    if resume:
        log_progress(f"{name} has no checkpoint, so a new run starts.")
    elif runs:
        log_progress(f"{name} has an interrupted run in {runs[0].run.path}, which `resume=True` would continue.")
    return None


def _describe_mismatch(record: RunRecord, files: list[Path], user_options: OptionValues) -> str | None:
    saved_options = dict(parse_options(record.options))
    for name in sorted(user_options.keys() - MACHINE_OPTIONS):
        if not is_same_option(value := user_options[name], saved_value := saved_options.get(name)):
            return f"has `{name}` {format_option_value(saved_value)}, not {format_option_value(value)}"
    if files and not _files_match(files, record.sources):
        return f"read a different corpus ({', '.join(source.name for source in record.sources[:3])})"
    return None


def _files_match(files: list[Path], sources: list[SourceFile]) -> bool:
    """Compare sizes and checksums. A pipe is assumed to match, since reading it would consume it."""
    return len(files) == len(sources) and all(
        not file.is_file() or (file.stat().st_size == source.size and compute_file_checksum(file) == source.sha256)
        for file, source in zip(files, sources, strict=True)
    )


def delete_superseded_runs(store: Store, name: str, sources: list[SourceFile], seconds: float) -> None:
    """Delete the interrupted runs of `name` that trained on `sources` for at most `seconds`."""
    for run, state in list_interrupted_runs(store, name):
        with suppress(OSError), run.lock():
            if state.record.sources == sources and state.progress.seconds <= seconds:
                run.delete()
                log_progress(f"Deleted the interrupted run of {name}, which was shorter and had the same corpus.")
