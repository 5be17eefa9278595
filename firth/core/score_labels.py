"""Labels that replace the names of evaluation files in HTTP responses, because file names are private."""

from collections.abc import Iterable

_PUBLIC_SCORES = ("mean", "perplexity")  # Other scores are named after evaluation files.


def label_scores(names: Iterable[str]) -> dict[str, str]:
    """Map each score's name to its served label: `["a.tsv", "mean"]` -> `{"a.tsv": "evaluation 1", "mean": "mean"}`."""
    file_names = (name for name in dict.fromkeys(names) if name not in _PUBLIC_SCORES)
    labels = {name: f"evaluation {number}" for number, name in enumerate(file_names, 1)}
    return labels | {name: name for name in _PUBLIC_SCORES}
