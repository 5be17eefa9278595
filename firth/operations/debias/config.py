"""The validated options of a debiasing, and dispatch to the method that they select."""

from dataclasses import replace
from typing import Literal

import numpy as np
from pydantic import Field, FiniteFloat

from firth.core.embeddings import Embeddings
from firth.errors import InputError, summarise_words
from firth.operations.debias.concept_erasure import fit_inlp, fit_leace
from firth.operations.debias.hard import fit_hard
from firth.operations.debias.soft import fit_soft
from firth.operations.debias.transform import DebiasTransform
from firth.queries.bias.schemas import GroupsConfig, ProbeRequest
from firth.queries.bias.specific_words import SpecificWordClassifier
from firth.queries.bias.stimuli import StimulusResolver
from firth.queries.bias.subspace import BiasSubspace, find_rows_in_any_case

DebiasMethod = Literal["hard", "soft", "inlp", "leace"]

_METHODS_BY_OPTION = {"strength": ["soft"], "rounds": ["inlp"], "learn_specific": ["hard", "soft"]}


class DebiasConfig(ProbeRequest, GroupsConfig):
    """The method and the `DebiasOptions`, with their defaults. The field names are stored in manifests."""

    method: DebiasMethod = "hard"
    strength: FiniteFloat = Field(0.2, gt=0, le=1e6)
    rounds: int = Field(35, ge=1, le=1_000)
    learn_specific: bool = False

    def dump_options(self) -> dict[str, object]:
        """Return the options that the manifest records: all that are needed to reproduce the version."""
        unused = {name for name, methods in _METHODS_BY_OPTION.items() if self.method not in methods}
        return {"method": self.method} | self.model_dump(mode="json", exclude=unused, exclude_none=True)


def fit_transform(embeddings: Embeddings, config: DebiasConfig) -> tuple[DebiasTransform, BiasSubspace]:
    """Fit the bias subspace, and the transform of `config.method`.

    Raises:
        InputError: An option belongs to another method, or `embeddings` lacks the words that the method needs.
    """
    for name, methods in _METHODS_BY_OPTION.items():
        if name in config.model_fields_set and config.method not in methods:
            raise InputError(f"`{name}` is for {' and '.join(methods)} debiasing, not {config.method}. Remove it.")
    resolver, groups = StimulusResolver(embeddings, config.language), config.resolve_groups()
    subspace = BiasSubspace.fit(resolver, groups, config.dimensions)
    notes = list(resolver.caveats)
    if missing := [word for words in resolver.missing.values() for word in words]:
        notes.insert(0, f"Some defining sets were skipped, because the model lacks {summarise_words(missing)}.")
    if config.method == "inlp":
        transform = fit_inlp(embeddings, subspace, config.rounds)
    elif config.method == "leace":
        transform = fit_leace(embeddings, resolver.resolve_sets(groups))
    else:
        specific_rows = find_rows_in_any_case(embeddings, groups.get_specific_words())
        specific_rows = np.setdiff1d(specific_rows, find_rows_in_any_case(embeddings, groups.neutral))
        if config.learn_specific:
            classifier = SpecificWordClassifier(resolver, groups, subspace)
            new_rows = classifier.select_new_rows(classifier.predict_probabilities())
            notes.append(
                f"Also classified as specific: {summarise_words([embeddings.words[row] for row in new_rows])}."
            )
            specific_rows = np.union1d(specific_rows, new_rows)
        if config.method == "hard":
            transform = fit_hard(embeddings, groups, subspace, specific_rows)
        else:
            transform = fit_soft(embeddings, subspace, specific_rows, config.strength)
    return replace(transform, notes=notes + transform.notes), subspace
