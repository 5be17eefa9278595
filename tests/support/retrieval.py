"""A BEIR-style directory whose dense rankings can be worked out by hand."""

import json
from math import log2

import numpy as np

import firth

CORPUS = [
    {"_id": "d1", "title": "", "text": "north"},
    {"_id": "d2", "title": "northeast", "text": ""},
    {"_id": "d3", "text": "east"},
    {"_id": "d4", "text": "southwest zenith"},
]
QUERIES = {"q1": "north", "q2": "east", "q3": "zenith", "unjudged": "north"}
QRELS = "query-id\tcorpus-id\tscore\nq1\td1\t0\nq1\td2\t2\nq1\td3\t1\nq2\td3\t1\nq3\td4\t1\n"
# q1 ranks d1, d2, d3 and d4. q2 ranks d3 first. q3 has no vector, and scores 0.
EXPECTED_NDCG = 100 * ((2 / log2(3) + 1 / 2) / (2 + 1 / log2(3)) + 1 + 0) / 3


def publish_compass(store):
    """Publish four word vectors in a plane."""
    vectors = np.array([[0, 1], [0.6, 0.8], [1, 0], [-0.6, -0.8]], np.float32)
    return firth.publish("compass", ["north", "northeast", "east", "southwest"], vectors, store=store)


def write_dataset(directory):
    """Write the dataset to the new directory `directory`, and return it."""
    directory.mkdir()
    queries = [{"_id": query_id, "text": text} for query_id, text in QUERIES.items()]
    for name, records in ("corpus.jsonl", CORPUS), ("queries.jsonl", queries):
        (directory / name).write_text("".join(json.dumps(record) + "\n" for record in records))
    (directory / "qrels.tsv").write_text(QRELS)
    return directory
