"""Evaluating a model on analogies, word pairs, sentence pairs and retrieval datasets."""

from pathlib import Path
from statistics import fmean

from firth.core.embeddings import Embeddings
from firth.core.requests import Weighting, WeightingName
from firth.errors import InputError, check_choice
from firth.evaluation.beir import RetrievalDataset, read_retrieval_dataset
from firth.evaluation.datasets import AnalogyDataset, Dataset, SimilarityDataset, read_dataset
from firth.evaluation.retrieval import RetrievalOptions, score_retrieval
from firth.evaluation.schemas import EvaluationResult, EvaluationScore, FileScore
from firth.evaluation.scoring import EvaluationTarget, create_target, score_analogies, score_pairs, score_sentence_pairs
from firth.evaluation.sentence_pairs import SentencePairDataset
from firth.queries.documents.schemas import SearchMode
from firth.utils.files import format_file_name

DEFAULT_TOP = 30_000

WordDataset = AnalogyDataset | SimilarityDataset
Datasets = list[tuple[Path, WordDataset]]

_KINDS = {AnalogyDataset: "analogy", SimilarityDataset: "similarity", SentencePairDataset: "sentences"}


def evaluate(
    embeddings: Embeddings,
    paths: list[Path],
    top: int,
    encoding: str | None,
    weighting: Weighting,
    retrieval: RetrievalOptions,
) -> EvaluationResult:
    """Read the files and BEIR-style directories `paths`, and score `embeddings` on each.

    Analogies use only the `top` most frequent words. `weighting` overrides the version's pooling of sentences.

    Raises:
        InputError: `top` is below 4, an option is unknown or applies to none of `paths`, or a file is unreadable or
            malformed.
        UnsupportedQueryError: The version lacks the word vectors or the text vectors that a file needs.
    """
    if top < 4:
        raise InputError(f"`top` is {top}; an analogy needs at least 4 words. Use the default of {DEFAULT_TOP:,}.")
    if weighting is not None:
        check_choice("`weighting`", weighting, WeightingName)
    _check_retrieval_options(retrieval, paths, weighting)
    datasets = [
        read_retrieval_dataset(path, retrieval.split, encoding) if path.is_dir() else read_dataset(path, encoding)
        for path in paths
    ]
    results: list[FileScore] = []
    for path, dataset in zip(paths, datasets, strict=True):
        if isinstance(dataset, RetrievalDataset):
            results.append(score_retrieval(embeddings, dataset, retrieval))
        elif isinstance(dataset, SentencePairDataset):
            results.append(_create_file_score(path, dataset, score_sentence_pairs(embeddings, dataset, weighting), {}))
        else:
            items = dataset.questions if isinstance(dataset, AnalogyDataset) else dataset.pairs
            target, candidate_count = create_target(embeddings, items, top)
            results.append(_score_word_dataset(target, path, dataset, candidate_count))
    return _create_result(embeddings.ref, results)


def _check_retrieval_options(options: RetrievalOptions, paths: list[Path], weighting: Weighting) -> None:
    if options.mode is not None:
        check_choice("`mode`", options.mode, SearchMode)
    if any(map(Path.is_dir, paths)):
        if weighting is not None:
            raise InputError("`weighting` does not apply to retrieval, which uses the version's own pooling. Omit it.")
    elif all(map(Path.exists, paths)):
        for name in ("mode", "split", "ignore_identical_ids"):
            if getattr(options, name):
                raise InputError(f"`{name}` applies only to a BEIR-style directory, but none was given. Omit it.")


def read_datasets(paths: list[Path], encoding: str | None = None) -> Datasets:
    """Return each path with its dataset, for scoring word vectors during training.

    Raises:
        InputError: A file is unreadable or malformed, or holds sentence pairs.
    """
    datasets = []
    for path in paths:
        if isinstance(dataset := read_dataset(path, encoding), SentencePairDataset):
            raise InputError(
                f"{path} holds sentence pairs, but training scores only analogies and word pairs. Remove it from "
                "`evaluation`, and evaluate the published version on it."
            )
        datasets.append((path, dataset))
    return datasets


def score_datasets(model: EvaluationTarget, datasets: Datasets, top: int = DEFAULT_TOP) -> EvaluationResult:
    """Return the score of `model` on each dataset, and the mean of the scores that are defined."""
    return _create_result(model.ref, [_score_word_dataset(model, path, dataset, top) for path, dataset in datasets])


def _score_word_dataset(model: EvaluationTarget, path: Path, dataset: WordDataset, top: int) -> FileScore:
    if isinstance(dataset, AnalogyDataset):
        return _create_file_score(path, dataset, *score_analogies(model, dataset, top))
    return _create_file_score(path, dataset, score_pairs(model, dataset), {})


def _create_file_score(
    path: Path, dataset: Dataset, overall: EvaluationScore, sections: dict[str, EvaluationScore]
) -> FileScore:
    fields = {**overall.model_dump(), "kind": _KINDS[type(dataset)], "coverage": overall.covered / overall.total}
    return FileScore(file=format_file_name(path), skipped=dataset.skipped, sections=sections, **fields)


def _create_result(ref: str, results: list[FileScore]) -> EvaluationResult:
    scores = [result.score for result in results if result.score is not None]
    return EvaluationResult(model=ref, results=results, mean=fmean(scores) if scores else None)
