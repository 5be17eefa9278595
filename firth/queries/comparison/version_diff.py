"""The `compare` query: differences in vocabulary, word meanings, evaluation scores and bias."""

from collections.abc import Mapping
from statistics import fmean

from firth.algorithms.static_text import get_piece_encoder
from firth.core.embeddings import Embeddings
from firth.core.score_labels import label_scores
from firth.core.served_embeddings import ServedEmbeddings
from firth.errors import InputError
from firth.queries.bias.audit import add_baseline_findings, run_suite
from firth.queries.bias.schemas import AuditRequest, AuditResponse, group_findings_by_id
from firth.queries.comparison import schemas
from firth.queries.comparison.procrustes import ProcrustesAlignment
from firth.queries.comparison.registration import register_comparison
from firth.queries.comparison.schemas import BiasChange, ScoreChange, WordCount
from firth.queries.comparison.semantic_shift import find_shifted_words
from firth.queries.comparison.vocabulary_match import Rows, have_same_tokenizer, match_vocabularies
from firth.utils.concurrency import parallel_map

_MIN_ANCHORS_PER_DIMENSION = 2  # With fewer, a rotation can fit nearly any change.


@register_comparison("compare", ["GET"], example_model="sotu-early")
def compare_versions(versions: list[Embeddings], request: schemas.CompareRequest) -> schemas.CompareResponse:
    """Compare this version with a later one: words gained, lost and moved, and changes in scores and bias."""
    first, second = versions
    overlap, notes = match_vocabularies(first, second, request.most_frequent), []
    if max(len(first.words), len(second.words)) > request.most_frequent:
        notes.append(f"Only each version's {request.most_frequent:,} most frequent words were compared.")
    if not have_same_tokenizer(first, second):
        notes.append("The tokenizers differ, so a word may be matched under another spelling.")
    notes += [
        f"{embeddings.ref} also encodes the words outside its vocabulary, from word pieces."
        for embeddings, absent_rows in zip(versions, (overlap.gained, overlap.lost), strict=True)
        if len(absent_rows) and get_piece_encoder(embeddings)
    ]
    contents = {embeddings.ref: embeddings.version.manifest.content for embeddings in versions}
    notes += [f"The counts of {ref} are estimated from rank." for ref in contents if contents[ref].counts_estimated]

    summary, moved, bias = None, [], []
    try:
        fit = ProcrustesAlignment.between(first, second)
    except InputError as error:  # Omit the list of supported queries that ends an UnsupportedQueryError's message.
        notes.append(f"Movement was not measured: {str(error).partition(' It supports')[0]}")
    else:
        summary = schemas.AlignmentSummary(rotated=fit.rotated, anchors=fit.anchor_count, similarity=fit.similarity)
        moved = find_shifted_words(first, second, overlap, fit, request)
        if fit.rotated and fit.anchor_count < _MIN_ANCHORS_PER_DIMENSION * len(fit.weights):
            notes.append("There are few shared words per dimension, so the rotation overfits and hides some movement.")
    if request.bias and "dense" in first.abilities and "dense" in second.abilities:
        try:
            if not (bias := _compute_bias_changes(versions)):
                notes.append("Bias was not compared: too few words of the built-in English lists are known.")
        except InputError as error:
            notes.append(f"Bias was not compared: {error}")
    scores = compute_score_changes(*(embeddings.version.manifest.provenance.scores for embeddings in versions))
    if isinstance(first, ServedEmbeddings):  # A server does not reveal the paths of evaluation files.
        labels = label_scores(change.name for change in scores)
        scores = [change.model_copy(update={"name": labels[change.name]}) for change in scores]
    return schemas.CompareResponse(
        model=first.ref,
        other=second.ref,
        shared=len(overlap.pairs),
        gained=_summarise_rows(second, overlap.gained, request.k),
        lost=_summarise_rows(first, overlap.lost, request.k),
        alignment=summary,
        moved=moved,
        scores=scores,
        bias=bias,
        notes=notes,
    )


def compute_score_changes(before: Mapping[str, float | None], after: Mapping[str, float | None]) -> list[ScoreChange]:
    """Return the change in each evaluation score, given each version's scores by file name.

    `mean` is recomputed over the files that both versions have, because the recorded means may cover different files.
    """
    scores = {name: (before.get(name), after.get(name)) for name in {**before, **after} if name != "mean"}
    shared_scores = [(old, new) for old, new in scores.values() if old is not None and new is not None]
    if len(shared_scores) > 1:
        scores["mean"] = fmean(old for old, _ in shared_scores), fmean(new for _, new in shared_scores)
    return [
        ScoreChange(name=name, before=old, after=new, change=None if old is None or new is None else new - old)
        for name, (old, new) in scores.items()
    ]


def _compute_bias_changes(versions: list[Embeddings]) -> list[BiasChange]:
    changes = []
    for key, (old, new) in group_findings_by_id(add_baseline_findings(*parallel_map(_run_audit, versions))).items():
        change = abs(new.value - new.ideal) - abs(old.value - old.ideal) if old and new else None
        changes.append(BiasChange(id=key, before=old, after=new, change=change))
    return changes


def _run_audit(embeddings: Embeddings) -> AuditResponse:
    """Run the built-in audit without its slow searches for examples. The result is cached on the version."""
    return embeddings.get_or_compute("audit metrics", lambda: run_suite(embeddings, AuditRequest(), metrics_only=True))


def _summarise_rows(embeddings: Embeddings, rows: Rows, k: int) -> schemas.VocabularyDiff:
    words = [WordCount(word=embeddings.words[row], count=int(embeddings.counts[row])) for row in rows[:k].tolist()]
    return schemas.VocabularyDiff(total=len(rows), results=words)
