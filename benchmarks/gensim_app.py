"""The serving peer: a conventional Flask application around gensim, with Firth's URL paths."""

import os

import numpy as np
from flask import Flask, request
from gensim.models import KeyedVectors

PREFIX = "/v1/models/m"


def create_app() -> Flask:
    vectors = KeyedVectors.load_word2vec_format(os.environ["VECTORS"], binary=True)
    app = Flask(__name__)

    def format_results(hits):
        return {"results": [{"word": word, "score": float(score)} for word, score in hits]}

    def tokenize(text):
        return [token for token in text.split() if token in vectors]

    def embed_text(text):
        return vectors.get_mean_vector(tokenize(text), pre_normalize=False)

    @app.get(f"{PREFIX}/neighbours")
    def get_neighbours():
        word, row_count = request.args["word"], request.args.get("most_frequent", type=int)
        if request.args.get("metric") == "dot":
            scores = vectors.vectors @ vectors[word]
            return format_results((vectors.index_to_key[row], scores[row]) for row in np.argpartition(-scores, 11)[:11])
        return format_results(vectors.most_similar(word, restrict_vocab=row_count))

    @app.post(f"{PREFIX}/neighbours")
    def get_text_neighbours():
        return format_results(vectors.similar_by_vector(embed_text(request.json["text"])))

    @app.post(f"{PREFIX}/neighbours/batch")
    def get_neighbours_batch():
        return {"items": [format_results(vectors.most_similar(word)) for word in request.json["queries"]]}

    @app.get(f"{PREFIX}/analogy")
    def get_analogy():
        search = vectors.most_similar_cosmul if request.args.get("method") == "3cosmul" else vectors.most_similar
        return format_results(search([request.args["b"], request.args["c"]], [request.args["a"]]))

    @app.get(f"{PREFIX}/similarity")
    def get_similarity():
        return {"score": float(vectors.similarity(request.args["a"], request.args["b"]))}

    @app.post(f"{PREFIX}/similarity/matrix")
    def get_matrix():
        units = np.array([vectors.get_vector(word, norm=True) for word in request.json["rows"]])
        return {"scores": (units @ units.T).tolist()}

    @app.post(f"{PREFIX}/rank")
    def rank_candidates():
        candidates = request.json["candidates"]
        scores = 1 - vectors.distances(request.json["query"], candidates)
        return format_results(sorted(zip(candidates, scores, strict=True), key=lambda hit: -hit[1]))

    @app.post(f"{PREFIX}/odd-one-out")
    def get_odd_one_out():
        return {"word": vectors.doesnt_match(request.json["words"])}

    @app.get(f"{PREFIX}/vector")
    def get_vector():
        return {"vector": vectors[request.args["word"]].tolist()}

    @app.get(f"{PREFIX}/vocabulary")
    def get_vocabulary():
        prefix = request.args["prefix"]
        return {"results": [word for word in vectors.index_to_key if word.startswith(prefix)][:100]}

    @app.post(f"{PREFIX}/text/vector")
    def get_text_vector():
        return {"vector": embed_text(request.json["text"]).tolist()}

    @app.post(f"{PREFIX}/text/similarity")
    def get_text_similarity():
        return {"score": float(vectors.n_similarity(tokenize(request.json["a"]), tokenize(request.json["b"])))}

    @app.post(f"{PREFIX}/text/distance")
    def get_distance():
        return {"distance": vectors.wmdistance(request.json["a"].split(), request.json["b"].split())}

    @app.post("/v1/embeddings")
    def get_embeddings():
        means = [embed_text(text) for text in request.json["input"]]
        return {"data": [{"embedding": (mean / np.linalg.norm(mean)).tolist()} for mean in means]}

    return app
