"""Small collections, encoded by a static text model with random vectors."""

import numpy as np

import firth
from firth.collection.collection import open_collection
from tests.support.static_models import WORDS, save_static_model

GENRES = ["Drama", "Comedy", "Horror"]


def import_encoder(store, directory, name="encoder", kind="wordpiece", **options):
    """Import a 16-dimensional static model that knows `WORDS`. `options` are those of `save_static_model`."""
    save_static_model(directory, kind, **options)
    firth.import_vectors(directory, name=name, store=store)
    return firth.open(name, store)


def make_text(rng, word_count):
    """Return sentences of `word_count` words in total. Each word and each full stop is one token."""
    words = rng.choice(WORDS[:-2], word_count).tolist()
    return " ".join(" ".join(words[start : start + 9]).capitalize() + "." for start in range(0, word_count, 9))


def make_records(count, seed=0, long_every=None):
    """Return records with the ids r0, r1 and so on. Every `long_every`-th text has several passages."""
    rng = np.random.default_rng(seed)
    return [
        {
            "id": f"r{index}",
            "text": make_text(rng, 1_200 if long_every and index % long_every == 0 else rng.integers(3, 12)),
            "genre": GENRES[rng.integers(len(GENRES))],
            "year": int(rng.integers(1980, 2020)),
        }
        for index in range(count)
    ]


def index_records(encoder, records, name="shop", **options):
    """Publish `records` in the store of the model `encoder`, with all their fields."""
    fields = list(dict.fromkeys(field for record in records for field in record))
    return firth.index(records, name, **{"model": encoder, "field": fields, **options})


def read_records(model):
    """Return the stored fields of each live record by id."""
    return {
        segment.ids[row]: segment.fields.get_fields(row)
        for segment in open_collection(model.embeddings).segments
        for row in range(segment.row_count)
        if row not in segment.deleted
    }
