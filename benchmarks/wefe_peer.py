"""The WEFE half of `benchmarks.bias`. It runs in a separate environment, because WEFE needs NumPy 1.

python wefe_peer.py WORD2VEC_BIN

It reads the word lists from stdin, and writes each job's value and seconds to stdout, both as JSON.
"""

import json
import statistics
import sys
import time
from contextlib import redirect_stdout

from gensim.models import KeyedVectors
from wefe import metrics
from wefe.debias.hard_debias import HardDebias
from wefe.query import Query
from wefe.word_embedding_model import WordEmbeddingModel


def time_job(function, repeat_count):
    seconds = []
    for _ in range(repeat_count):
        started = time.perf_counter()
        value = function()
        seconds.append(time.perf_counter() - started)
    return {"value": float(value), "seconds": statistics.median(seconds)}


def run_jobs(model, lists):
    def make_job(metric, query, **options):
        return lambda: metric().run_query(query, model, **options)["result"]

    def make_weat_job(test, **options):
        query = Query([lists[test]["x"], lists[test]["y"]], [lists[test]["a"], lists[test]["b"]])
        return make_job(metrics.WEAT, query, return_effect_size=True, **options)

    def run_debiasing():
        fitted = HardDebias().fit(model, lists["pairs"], lists["equalise"])
        vectors = fitted.transform(model, ignore=lists["specific"], copy=False).wv
        return statistics.fmean(abs(vectors.similarity(w, "she") - vectors.similarity(w, "he")) for w in lists["words"])

    occupations = Query(lists["gender"], [lists["words"]])
    names = Query(lists["names"], [lists["positive"], lists["negative"]])
    return {
        "WEAT math-arts": time_job(
            make_weat_job("math-arts", calculate_p_value=True, p_value_iterations=lists["permutations"]), 1
        ),
        "WEAT flowers-insects; no p-value from WEFE": time_job(make_weat_job("flowers-insects"), 5),
        "RND": time_job(make_job(metrics.RND, occupations, normalize=True), 21),
        "RND, not normalised": time_job(make_job(metrics.RND, occupations), 21),
        "MAC": time_job(make_job(metrics.MAC, occupations), 21),
        "ECT": time_job(make_job(metrics.ECT, occupations, normalize=True), 21),
        "ECT, not normalised": time_job(make_job(metrics.ECT, occupations), 21),
        "RIPA": time_job(make_job(metrics.RIPA, occupations), 21),
        "RNSB": time_job(make_job(metrics.RNSB, names, normalize=True, holdout=False), 5),
        "RNSB, not normalised": time_job(make_job(metrics.RNSB, names, holdout=False), 5),
        "hard debiasing in memory": time_job(run_debiasing, 1),  # last, because it modifies the model
    }


if __name__ == "__main__":
    with redirect_stdout(sys.stderr):
        results = run_jobs(
            WordEmbeddingModel(KeyedVectors.load_word2vec_format(sys.argv[1], binary=True)), json.load(sys.stdin)
        )
    print(json.dumps(results))
