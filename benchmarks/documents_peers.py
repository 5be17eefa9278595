"""The peers of `benchmarks.documents`. Each job reads JSON Lines, trains a model and saves it.

The job then embeds the benchmark's texts, which is timed separately.
"""

import json
import pickle
import re
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

WORD = re.compile(r"[^\W_]+(?:'[^\W_]+)*")
PeerModel = tuple[Any, Callable[[str], Any]]  # the document vectors, and a function that embeds a text


def tokenize(text: str) -> list[str]:
    return WORD.findall(text.lower())


def train_doc2vec(texts: list[str], directory: Path, **settings: Any) -> PeerModel:
    """Use `corpus_file` mode, which is gensim's fastest."""
    from gensim.models import Doc2Vec

    (directory / "lines.txt").write_text("".join(" ".join(tokenize(text)) + "\n" for text in texts), "utf-8")
    model = Doc2Vec(corpus_file=str(directory / "lines.txt"), **settings)
    model.save(str(directory / "peer"))
    return model.dv.vectors, lambda text: model.infer_vector(tokenize(text))


def train_lsi(texts: list[str], directory: Path, dim: int, min_count: int) -> PeerModel:
    from gensim import corpora, matutils, models, similarities

    dictionary = corpora.Dictionary(lists := [*map(tokenize, texts)])
    dictionary.filter_tokens([word for word, count in dictionary.cfs.items() if count < min_count])
    weights = models.TfidfModel(dictionary=dictionary, smartirs="lfc")
    bags = [weights[dictionary.doc2bow(tokens)] for tokens in lists]
    model = models.LsiModel(bags, dim, dictionary, dtype=np.float32, random_seed=1)
    index = similarities.MatrixSimilarity(model[bags], num_features=dim, corpus_len=len(bags))
    for number, part in enumerate((weights, model, index)):
        part.save(str(directory / f"peer{number}"))
    return index.index, lambda text: matutils.sparse2full(model[weights[dictionary.doc2bow(tokenize(text))]], dim)


def train_truncated_svd(texts: list[str], directory: Path, dim: int, min_count: int) -> PeerModel:
    from sklearn.decomposition import TruncatedSVD
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.pipeline import make_pipeline

    weights = TfidfVectorizer(analyzer=tokenize, sublinear_tf=True, min_df=min_count, dtype=np.float32)
    model = make_pipeline(weights, TruncatedSVD(dim, random_state=1))
    vectors = model.fit_transform(texts)
    (directory / "peer").write_bytes(pickle.dumps((model, vectors)))
    return vectors, lambda text: model.transform([text])[0]


def main(job: str, settings: str, corpus: str, directory_name: str) -> None:
    with Path(corpus).open(encoding="utf-8") as lines:
        texts, directory = [json.loads(line)["text"] for line in lines], Path(directory_name)
    train = {"doc2vec": train_doc2vec, "lsi": train_lsi, "truncated_svd": train_truncated_svd}[job]
    documents, embed = train(texts, directory, **json.loads(settings))
    saved_at, queries = time.time(), json.loads((directory / "texts.json").read_text())
    embedded = np.array([embed(text) for text in queries])
    np.savez(directory / "result.npz", documents=documents, embedded=embedded, saved_at=saved_at, ended_at=time.time())


if __name__ == "__main__":
    main(*sys.argv[1:])
