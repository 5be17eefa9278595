"""Helpers for the tests of matching texts against vocabulary entries."""

import numpy as np

FAMILY_EMOJI = "👩\u200d👩\u200d👧"  # three pictographs joined by zero-width joiners


def get_used_entries(model, text):
    """Return the entries that `text` matches, and its unknown tokens. `model` must have one-hot vectors."""
    response = model.text_vector(text)
    return {model.words[row] for row in np.flatnonzero(response.vector)}, set(response.unknown)
