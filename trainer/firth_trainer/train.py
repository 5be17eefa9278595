"""The entry point of training: starts or resumes a run, and publishes its model."""

from collections.abc import Sequence
from pathlib import Path

import firth
from firth.core.lineage import list_displaced_abilities
from firth.corpus.files import find_files
from firth.errors import InputError
from firth.utils.resources import get_cpu_count
from firth_store.store import Store
from firth_trainer.checkpoints import RunDirectory
from firth_trainer.config.options import MACHINE_OPTIONS, OptionValues
from firth_trainer.core.training_loop import DivergedError
from firth_trainer.distributed.config_sync import broadcast_saved_run
from firth_trainer.distributed.launch import join_process_group
from firth_trainer.pipeline import TrainingPipeline
from firth_trainer.resume import delete_superseded_runs, select_run_to_resume


def train(
    paths: Sequence[Path],
    name: str,
    user_options: OptionValues,
    store: Store,
    evaluation: Sequence[Path] = (),
    resume: bool = False,
) -> firth.Model | None:
    """Train a model, and publish it as the next version of `name`.

    Args:
        paths: The corpus, as files and directories. May be empty when resuming.
        name: The model's name.
        user_options: The options that were set. The others take their defaults once the corpus size is known.
        store: Receives the checkpoints and the version.
        evaluation: Evaluation files, on which each epoch is scored.
        resume: Continue the interrupted run of `name`, if there is one.

    Returns:
        The published model. Under torchrun, rank 0 saves checkpoints and publishes, and the other ranks return None.

    Raises:
        InputError: The options, the corpus or the checkpoint are invalid.
        TrainingError: The run diverged, ran out of GPU memory, lost a rank, or was stopped by a signal.
    """
    store.check_writable_name(name)
    if user_options.get("parent"):
        user_options = {**user_options, "parent": store.open(user_options["parent"]).ref}
    with join_process_group() as group:
        files = find_files(paths, store.root) if paths else []
        resumed = None if group.rank else select_run_to_resume(store, name, files, user_options, resume)
        saved = broadcast_saved_run(resumed.state if resumed else None, group)
        if group.size > 1:
            user_options = {"threads": max(1, get_cpu_count() // group.local_size), **user_options}
        if saved:
            overrides = {option: user_options[option] for option in MACHINE_OPTIONS & user_options.keys()}
            user_options = saved.record.options | overrides
            files, evaluation = files or saved.record.files, evaluation or saved.record.evaluation
        pipeline = TrainingPipeline(name, user_options, store, [] if group.rank else evaluation, files, saved, group)
        if group.rank:
            return pipeline.execute(None)
        if not saved and "algo" not in user_options:
            _check_name_keeps_abilities(store, name)
        run = resumed.run if resumed else RunDirectory.create(store)
        with run.lock(wait=not resumed):
            try:
                model = pipeline.execute(run)
            except BaseException as error:
                if isinstance(error, DivergedError) or not run.is_resumable:
                    run.delete()
                raise
            run.delete()
    assert model is not None
    delete_superseded_runs(store, name, model.version.manifest.provenance.sources, pipeline.progress.seconds)
    return model


def _check_name_keeps_abilities(store: Store, name: str) -> None:
    """Reject a run that would replace another kind of model with word vectors because `algo` was omitted."""
    if lost := list_displaced_abilities(store, name):
        algo = store.open(name).manifest.provenance.algo
        raise InputError(
            f"Without `algo`, this run would publish word vectors as {name!r} ({algo}), and remove these abilities "
            f"from that name: {', '.join(lost)}. Set `algo` (sgns for word vectors) or `like`, or another `name`."
        )
