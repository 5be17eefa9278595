"""Small corpora for the tests of `tfidf`, `lsa` and `doc2vec`."""

from tests.support.text_models import train_on_text

SKY_DOCUMENTS = ["sky blue", "sun bright today", "sun sky bright", "can see shining sun bright sun"]
# The index terms of the nine titles in Deerwester et al. (1990).
TITLES = [
    "human interface computer",
    "computer user system response time survey",
    "interface user system EPS",
    "human system system EPS",
    "user response time",
    "trees",
    "trees graph",
    "trees graph minors",
    "survey graph minors",
]


def train_on_documents(directory, documents, algo="tfidf", **options):
    """Train the version `m` in `directory / "store"`, with one document on each line and every word kept."""
    return train_on_text(directory, "\n".join(documents), algo=algo, min_count=1, excerpt=200, **options)
