"""The peers of `benchmarks.training`. Each runs as a subprocess, from text to saved result."""

import json
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from gensim.models import KeyedVectors

from benchmarks.common import CommandCost, time_command

GENSIM_SCRIPT = """
import json, sys
import gensim.models
kind, settings, target = sys.argv[1:]
getattr(gensim.models, kind)(**json.loads(settings)).wv.save_word2vec_format(target, binary=True)
"""
PHRASES_SCRIPT = """
import sys
from gensim.models.phrases import Phrases
from gensim.models.word2vec import LineSentence
corpus, target = sys.argv[1:]
phrases = Phrases(LineSentence(corpus), min_count=5, threshold=0.5, scoring="npmi").export_phrases()
open(target, "w", encoding="utf-8").write("\\n".join(phrases))
"""


@dataclass(frozen=True)
class PeerTask:
    corpus: Path
    dim: int
    threads: int
    directory: Path
    glove_bin: Path | None


Peer = Callable[[PeerTask], tuple[CommandCost, KeyedVectors]]


def create_gensim_peer(kind: str, **settings: float) -> Peer:
    def run(task: PeerTask) -> tuple[CommandCost, KeyedVectors]:
        options = {"corpus_file": str(task.corpus), "vector_size": task.dim, "workers": task.threads}
        options |= {"window": 5, "negative": 5, "sample": 1e-3, "alpha": 0.025, "epochs": 5, "min_count": 5} | settings
        output = task.directory / "gensim.bin"
        cost = time_command([sys.executable, "-c", GENSIM_SCRIPT, kind, json.dumps(options), output])
        return cost, KeyedVectors.load_word2vec_format(output, binary=True)

    return run


def run_fasttext(task: PeerTask) -> tuple[CommandCost, KeyedVectors]:
    command = ["fasttext", "skipgram", "-input", task.corpus, "-output", task.directory / "fasttext"]
    cost = time_command([*command, "-dim", task.dim, "-thread", task.threads, "-verbose", 0])
    (task.directory / "fasttext.bin").unlink()
    return cost, KeyedVectors.load_word2vec_format(task.directory / "fasttext.vec")


def run_stanford_glove(task: PeerTask) -> tuple[CommandCost, KeyedVectors]:
    if task.glove_bin is None:
        sys.exit("The glove job needs --glove-bin.")
    tools, directory = task.glove_bin, task.directory
    vocab, counted, shuffled = directory / "vocab.txt", directory / "counted", directory / "shuffled"
    count = [tools / "cooccur", "-memory", 4, "-vocab-file", vocab, "-window-size", 10]
    count += ["-overflow-file", directory / "overflow"]
    fit = [tools / "glove", "-input-file", shuffled, "-vocab-file", vocab, "-save-file", directory / "stanford"]
    fit += ["-vector-size", task.dim, "-threads", task.threads, "-x-max", 10, "-eta", 0.05, "-iter", 15, "-binary", 0]
    costs = [
        time_command([tools / "vocab_count", "-min-count", 5], task.corpus, vocab),
        time_command(count, task.corpus, counted),
        time_command([tools / "shuffle", "-memory", 4, "-temp-file", directory / "part"], counted, shuffled),
        time_command(fit),
    ]
    total = CommandCost(sum(cost.seconds for cost in costs), max(cost.peak_mb for cost in costs))
    return total, KeyedVectors.load_word2vec_format(directory / "stanford.txt", no_header=True)


def run_gensim_phrases(task: PeerTask) -> tuple[CommandCost, set[str]]:
    cost = time_command([sys.executable, "-c", PHRASES_SCRIPT, task.corpus, task.directory / "gensim.txt"])
    return cost, set((task.directory / "gensim.txt").read_text(encoding="utf-8").split())
