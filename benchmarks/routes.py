"""Times the queries that are specific to each kind of model: in Python, over HTTP and as commands.

python -m benchmarks.routes STORE...

Each STORE is an output of `benchmarks.methods`. The queries cycle through twenty words and texts.
"""

import statistics
from collections.abc import Callable
from contextlib import ExitStack

import firth
from benchmarks.common import create_parser, describe_hardware, print_header, print_row, time_call, time_firth
from benchmarks.load import make_serve_command, start_server
from firth.queries.methods import QueryMethods

QueryFunction = Callable[[QueryMethods, str, str], object]  # takes a model, a word, and a sentence that contains it

WORDS = "war city water school police world state river court game power people year government house time group area number part"  # noqa: E501
SENTENCE = "After the long meeting they said that the {} would be the first thing to change next year"
QUERIES: list[tuple[str, list[str], QueryFunction]] = [
    ("neighbours", ["ppmi", "tfidf"], lambda model, word, _: model.neighbours(word)),
    ("explain", ["ppmi"], lambda model, word, _: model.explain(word, "country")),
    ("columns", ["ppmi"], lambda model, word, _: model.columns(word)),
    ("cluster", ["brown"], lambda model, word, _: model.cluster(word)),
    ("documents", ["lsa"], lambda model, *_: model.documents(limit=20)),
    ("documents/similar", ["tfidf", "lsa", "doc2vec"], lambda model, _, text: model.similar_documents(text)),
    ("text/vector", ["tfidf", "lsa", "doc2vec", "elmo"], lambda model, _, text: model.text_vector(text)),
    ("senses", ["sense2vec"], lambda model, word, _: model.senses(word)),
    (
        "fill",
        ["sgns", "cbow", "ngram", "nnlm", "elmo"],
        lambda model, word, text: model.fill(text.replace(f"the {word}", "the ___", 1)),
    ),
    ("contexts", ["sgns"], lambda model, word, _: model.contexts(word)),
    ("probability", ["ngram", "nnlm", "elmo"], lambda model, _, text: model.probability(text)),
    ("in-context/vectors", ["elmo"], lambda model, _, text: model.vectors_in_context(text)),
    ("in-context/similarity", ["elmo"], lambda model, word, text: model.similarity_in_context(word, text, f"a {word}")),
    ("inflections", ["sgns"], lambda model, _, text: model.inflections(text, "They talked about reform")),
]
COMMANDS = [
    ("explain", "ppmi", "war", "country"),
    ("cluster", "brown", "war"),
    ("similar", "doc2vec", "the war and the peace talks"),
    ("senses", "sense2vec", "war"),
    ("fill", "ngram", "They will be late for ___"),
    ("fill", "elmo", "They will be late for ___"),
]


def measure_median_milliseconds(query: QueryFunction, model: QueryMethods) -> float:
    seconds = [time_call(query, model, word, SENTENCE.format(word))[1] for word in WORDS.split() * 3]
    return 1e3 * statistics.median(seconds)


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("stores", nargs="+")
    stores = parser.parse_args().stores
    model_names = {store: {model.id for model in firth.models(store).data} for store in stores}
    print(describe_hardware())
    print_header("ms in Python, and through firth.Client", "model", *stores)
    with ExitStack() as stack:
        clients = {}
        for store in stores:
            server = stack.enter_context(start_server(make_serve_command(store)))
            clients[store] = stack.enter_context(firth.Client(server.url, trust_env=False))
        for route, algos, query in QUERIES:
            for algo in algos:
                cells = dict.fromkeys(stores, "")
                for store in (store for store in stores if algo in model_names[store]):
                    local, remote = (
                        measure_median_milliseconds(query, model)
                        for model in (firth.open(algo, store), clients[store].open(algo))
                    )
                    cells[store] = f"{local:.2f}, {remote:.1f}"
                print_row(route, algo, *cells.values())
    print_header("seconds as a command", "model", *stores)
    for command, algo, *arguments in COMMANDS:
        cells = dict.fromkeys(stores, "")
        for store in (store for store in stores if algo in model_names[store]):
            cells[store] = f"{time_firth(command, algo, *arguments, '--store', store).seconds:.2f}"
        print_row(command, algo, *cells.values())


if __name__ == "__main__":
    main()
