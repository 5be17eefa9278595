"""The training pipeline of one rank, shared by all algorithms: read the corpus, build the model, publish it."""

import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path

import firth
from firth.errors import InputError, TrainingError
from firth.evaluation.evaluator import read_datasets
from firth.operations.publisher import publish_draft
from firth.text.drift.forms import write_word_forms
from firth.utils.extras import require_extra
from firth.utils.progress import log_progress, log_warning
from firth_store.manifest import ParentVersion, Provenance
from firth_store.store import Store
from firth_trainer.algorithms.build_context import BuildContext, BuildResult
from firth_trainer.checkpoints import RunDirectory, RunRecord, SavedRun
from firth_trainer.config.options import MACHINE_OPTIONS, GradientOptions, OptionValues, TrainingOptions
from firth_trainer.config.registry import get_algorithm, parse_options
from firth_trainer.core.base_trainer import Trainer
from firth_trainer.core.training_loop import ScoreFunction, TrainingProgress, run_epochs
from firth_trainer.corpus.augmentation import swap_inflections
from firth_trainer.corpus.corpus import Corpus, check_contexts, check_trainable, derive_list_tokenizer, read_corpus
from firth_trainer.device_checks import check_device
from firth_trainer.devices import select_device
from firth_trainer.distributed.config_sync import check_ranks_match, select_common_device
from firth_trainer.process_group import SINGLE_PROCESS, ProcessGroup
from firth_trainer.signals import defer_stop_signals
from firth_trainer.warm_start import ParentModel
from firth_trainer.word_forms import WordFormRecorder

_SMALL_CORPUS_TOKENS = 500_000
_CHECKPOINT_INTERVAL_FACTOR = 50  # the default interval, as a multiple of the time that a checkpoint takes
_ASSUMED_WRITE_SPEED = 4e8  # bytes per second, until the first checkpoint has been timed
_MIN_CHECKPOINT_SECONDS = 0.02


class TrainingPipeline:
    """One run on one rank. The constructor does all validation that is possible without reading the corpus.

    Attributes:
        options: The validated options. Corpus-dependent defaults and the device are final once the corpus is read.
        progress: The state of the training loop, restored from `saved` when resuming.
    """

    def __init__(
        self,
        name: str,
        user_options: OptionValues,
        store: Store,
        evaluation: Sequence[Path],
        files: list[Path],
        saved: SavedRun | None,
        process_group: ProcessGroup,
    ) -> None:
        self._name, self._store, self._evaluation = name, store, evaluation
        self._files, self._saved, self._group = files, saved, process_group
        self.progress = saved.progress if saved else TrainingProgress()
        parent_ref = user_options.get("parent")
        self._parent = ParentModel(firth.open(parent_ref, store.root).embeddings, user_options) if parent_ref else None
        self._user_options = self._parent.child_options if self._parent else user_options
        self._algorithm, self.options = get_algorithm(self._user_options), parse_options(self._user_options)
        self._has_plain_corpus = not (self.options.has_documents or self.options.keeps_rare_words)
        # Otherwise a checkpoint lacks other ranks' shards, documents or rare words, so resuming reads the files again.
        self._checkpoints_corpus = self._has_plain_corpus and process_group.size == 1
        self._tokenizer = self.options.make_tokenizer()
        self._word_forms = saved.record.word_forms if saved else {}
        if saved:
            self._tokenizer = self._tokenizer.model_copy(update={"rules": saved.record.tokenizer_rules})
        if self._parent:
            self._tokenizer = self._parent.adapt_tokenizer(self._tokenizer)
        if self._algorithm.requires_torch:
            require_extra("train", f'`algo="{self.options.algo}"`', "torch")
        if process_group.size > 1 and not self._algorithm.sharding:
            raise InputError(f'`algo="{self.options.algo}"` trains in one process. Run it without torchrun.')
        check_device(self.options.device)
        self._datasets = read_datasets(list(evaluation))
        digest = self._parent and self._parent.version.manifest.digest
        check_ranks_match(self.options, {"`name`": name, "the parent's content": digest}, process_group)

    def execute(self, run: RunDirectory | None) -> firth.Model | None:
        """Run all stages, and return the published model. On ranks above 0, `run` and the result are None."""
        start_time, earlier_seconds = time.perf_counter(), self.progress.seconds
        with self._store.create_draft() as draft:
            with self._store.create_workspace() as scratch:
                corpus = self._resume_run(self._saved, run, scratch) if self._saved else self._start_run(run, scratch)
                train, build_time = partial(self._train, run, corpus), time.perf_counter()
                context = BuildContext(
                    corpus, self.options, self._tokenizer, self._parent, self._datasets, draft, scratch, train
                )
                result: BuildResult = import_module(f"firth_trainer.algorithms.{self._algorithm.module}").build(context)
                if run is None:
                    return None
                seconds = {"reading": build_time - start_time}
                seconds |= result.seconds or {"training": earlier_seconds + time.perf_counter() - build_time}
                words, counts = result.vocabulary or (corpus.words, corpus.counts)
                if result.vectors is not None:
                    context.write_vectors(result.vectors, result.centre)
                scores = self.progress.scores[-1] if self.progress.scores else context.score_draft(words)
            if self._word_forms:
                write_word_forms(draft, self._word_forms)
            parent = self._parent.version if self._parent else None
            provenance = Provenance(
                algo=self.options.algo,
                parent=ParentVersion(ref=parent.ref, digest=parent.manifest.digest) if parent else None,
                options=self.options.to_record(),
                sources=corpus.sources,
                tokens=corpus.token_count,
                losses=self.progress.losses,
                scores=result.scores | scores,
                epoch_scores=self.progress.scores,
                seconds={stage: round(value, 3) for stage, value in seconds.items()},
            )
            return publish_draft(
                self._store,
                draft,
                self._name,
                [word.encode() for word in words],
                counts=counts,
                counts_estimated=bool(parent and parent.manifest.content.counts_estimated),
                tokenizer=self._tokenizer,
                provenance=provenance,
                ngrams=result.subword_config,
                method=result.method,
                index=result.index,
                # A continued model stays in its parent's space, so the two versions' texts should stay comparable.
                pooling=self._parent.embeddings.pooling if self._parent else "fit",
            )

    def _read_corpus(self, directory: Path) -> Corpus:
        parent, options, resolve_options = self._parent, self.options, partial(parse_options, self._user_options)
        group = self._group if self._algorithm.sharding == "text" else SINGLE_PROCESS
        with closing(WordFormRecorder(self._tokenizer, directory, parent.embeddings if parent else None)) as recorder:
            tokenizer, parent_words = recorder.tokenizer, parent.rows if parent else ()
            tokenize_lines = parent.create_line_tokenizer(tokenizer) if parent else None
            corpus = read_corpus(
                self._files, options, directory, tokenizer, parent_words, group, resolve_options, tokenize_lines
            )
            self._word_forms = recorder.collect_forms(corpus.words)
        check_trainable(corpus, resolve_options(corpus.token_count).min_count)
        if self._has_plain_corpus:
            check_contexts(corpus)
        if options.augment == "inflections":
            changed_count = swap_inflections(corpus, options.augment_rate, options.seed)
            log_progress(f"Changed the inflection of {changed_count / len(corpus.ids):.1%} of the tokens.")
        check_ranks_match(options, {"their corpus": [source.sha256 for source in corpus.sources]}, self._group)
        return replace(corpus, process_group=self._group)

    def _start_run(self, run: RunDirectory | None, scratch: Path) -> Corpus:
        parent, corpus = self._parent, self._read_corpus(run.path if run and self._checkpoints_corpus else scratch)
        if corpus.is_tokenized and not parent:  # Queries must not split or lower-case the tokens either.
            self._user_options = {**self._user_options, "tokenizer": "whitespace"}
            self._tokenizer = derive_list_tokenizer(self._tokenizer, self.options)
            log_warning("Each element of the corpus's lists is one token. To tokenise them, set `split_lists=True`.")
        record = self._finalise_options(parse_options(self._user_options, corpus.token_count), corpus)
        documents = f"{len(corpus.documents.ids):,} documents, " if corpus.documents else ""
        new_words = f" ({sum(word not in parent.rows for word in corpus.words):,} new)" if parent else ""
        dim = f", dimension {record['dim']}," if "dim" in record else ""
        ranks = f", {self._group.size} ranks" if self._group.size > 1 else ""
        log_progress(
            f"{self._name}: {documents}{corpus.token_count:,} tokens, {len(corpus.words):,} words{new_words}; "
            f"training {record['algo']}{dim} on {record['device']}{ranks}"
        )
        if record.get("context") == "window" and (unit := record["contexts"]) != "line":
            log_progress(f'The columns are words. For one column per {unit}, use `context="{unit}"`.')
        if corpus.token_count < _SMALL_CORPUS_TOKENS and not parent:
            log_warning("The corpus is small, so expect low quality. More text helps most.")
        return corpus

    def _resume_run(self, saved: SavedRun, run: RunDirectory | None, scratch: Path) -> Corpus:
        record, rank_count = saved.record, saved.progress.ranks
        if run and record.length and self._group.size == 1:
            corpus = run.load_corpus(record, self.options.memory)
        else:
            corpus = self._read_corpus(scratch)
            if corpus.sources != record.sources or set(corpus.words) != set(record.words):
                raise InputError(
                    f"The interrupted run of {self._name} had a different corpus or vocabulary. Resume it with its "
                    f"original files and {rank_count} ranks, or remove `resume` to start a new run."
                )
            corpus = corpus.reorder_words(record.words)
        options = self._finalise_options(self.options, corpus)
        has_changed = any(options[name] != record.options[name] for name in MACHINE_OPTIONS - {"checkpoint_every"})
        if self._group.all_reduce([int(has_changed or rank_count != self._group.size)])[0]:
            self.progress.start_epoch()  # The epoch may now be split into different jobs.
        log_progress(f"{self._name}: resuming {self.progress.format_position(options['epochs'])}")
        return corpus

    def _finalise_options(self, options: TrainingOptions, corpus: Corpus) -> OptionValues:
        """Set `self.options` to `options` with a concrete device, and return their record."""
        device = select_common_device(select_device(corpus, options), options, self._group)
        self.options, self.progress.ranks = options.model_copy(update={"device": device}), self._group.size
        return self.options.to_record()

    def _make_run_record(self, corpus: Corpus) -> RunRecord:
        return RunRecord(
            name=self._name,
            options=self.options.to_record(),
            tokenizer_rules=self._tokenizer.rules,
            word_forms=self._word_forms,
            evaluation=[path.absolute() for path in self._evaluation],
            files=[path.absolute() for path in self._files],
            sources=corpus.sources,
            tokens=corpus.token_count,
            length=len(corpus.ids) if self._checkpoints_corpus else 0,
            words=corpus.words,
            counts=corpus.counts.tolist(),
            word_totals=None if corpus.word_totals is None else corpus.word_totals.tolist(),
        )

    def _train(
        self, run: RunDirectory | None, corpus: Corpus, trainer: Trainer, score: ScoreFunction = dict
    ) -> dict[str, float]:
        """Implement `BuildContext.train`."""
        options, record = self.options, self._make_run_record(corpus)
        assert isinstance(options, GradientOptions)
        if self._saved and run:
            run.restore_tables(trainer)
        if self._saved and self._group.size > 1:  # In a new run, the initial values are already equal on all ranks.
            for table in trainer.get_tables().values():
                self._group.broadcast(table)
            trainer.commit_tables()
        interval, last_save_time = options.checkpoint_every, time.perf_counter()
        save_seconds = _MIN_CHECKPOINT_SECONDS + trainer.checkpoint_bytes / _ASSUMED_WRITE_SPEED
        jobs = run_epochs(trainer, options, self.progress, score)
        with defer_stop_signals() as stop_requested, closing(jobs):
            for _ in jobs:
                now = time.perf_counter()
                delay = _CHECKPOINT_INTERVAL_FACTOR * save_seconds if interval is None else interval
                is_due = run is not None and now - last_save_time >= delay
                should_stop, should_save = self._group.all_reduce([int(stop_requested.is_set()), is_due])
                if not should_stop and not should_save:
                    continue
                trainer.synchronise_ranks()
                try:
                    if run:
                        run.save_checkpoint(record, corpus, trainer, self.progress)
                except OSError as error:
                    if should_stop:
                        raise
                    log_warning(f"Could not save a checkpoint: {error.strerror}. Training continues.")
                if should_stop:
                    self._group.leave()
                    rerun = "the same command with" if self._group.size > 1 else f'again with `name="{self._name}"`'
                    position = self.progress.format_position(options.epochs)
                    raise TrainingError(f"Stopped {position}, with a checkpoint. To resume, run {rerun} `resume=True`")
                last_save_time = time.perf_counter()
                save_seconds = max(_MIN_CHECKPOINT_SECONDS, last_save_time - now)
        self._group.leave()
        return {"training": self.progress.seconds} | trainer.report_timings()
