"""Compares Firth's Kneser-Ney trigram model with NLTK's, in speed and log-probabilities.

python -m benchmarks.language ARTICLES.jsonl.xz
"""

import json
import lzma
import math
import tempfile
import time
from pathlib import Path

import firth
from benchmarks.common import create_parser, describe_hardware, print_header, print_row, time_call, time_firth
from firth.algorithms.language_model import LanguageModel
from firth.algorithms.language_model_input import encode_sentences

ARTICLE_COUNT = 100
NLTK_SCORING_SECONDS = 5


def compare_with_nltk(articles: list[str], test_texts: list[str], directory: Path) -> None:
    """NLTK receives Firth's tokens and is timed in process. Firth's training is timed end to end."""
    from nltk.lm import KneserNeyInterpolated, Vocabulary
    from nltk.util import everygrams

    (corpus := directory / "corpus.txt").write_text(text := "\n".join(articles))
    cost = time_firth("train", corpus, "--name", "m", "--store", directory, "--algo", "ngram", "--discount", 0.75)
    model = firth.open("m", directory)
    algorithm = model.embeddings.get_algorithm("probability", LanguageModel)
    padded = [["<s>", *sentence.tokens, "</s>"] for sentence in encode_sentences(model.embeddings, algorithm, text)]
    peer = KneserNeyInterpolated(3, 0.75, vocabulary=Vocabulary([*model.words, "<s>", "</s>"]))
    _, fit_seconds = time_call(peer.fit, (everygrams(sentence, max_len=3) for sentence in padded))

    differences, score_seconds = [], 0.0
    for sentence in encode_sentences(model.embeddings, algorithm, test_texts[0]):
        tokens, actual = ["<s>", *sentence.tokens, "</s>"], algorithm.score_outcomes([sentence])
        started = time.perf_counter()
        expected = [peer.score(tokens[index], tokens[index - 2 : index]) for index in range(2, len(tokens))]
        score_seconds += time.perf_counter() - started
        differences += [abs(math.log(score) - log) for score, log in zip(expected, actual[1:], strict=True)]
        if score_seconds > NLTK_SCORING_SECONDS:
            break
    totals = model.perplexity(test_texts)
    firth_rate = (totals.words + totals.sentences) / time_call(model.perplexity, test_texts)[1]
    nltk_rate, token_count = len(differences) / score_seconds, model.version.manifest.provenance.tokens
    print(f"\nTrigrams of {token_count:,} tokens; log-probabilities differ by at most {max(differences):.0e}")
    print_header("job", "Firth", "NLTK", "speedup")
    print_row("training, s", f"{cost.seconds:.1f}", f"{fit_seconds:.1f}", f"{fit_seconds / cost.seconds:.1f}x")
    print_row("tokens scored per second", f"{firth_rate:,.0f}", f"{nltk_rate:,.0f}", f"{firth_rate / nltk_rate:,.0f}x")


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("articles", type=Path)
    args = parser.parse_args()
    print(describe_hardware())
    with lzma.open(args.articles, "rt") as file, tempfile.TemporaryDirectory() as directory:
        articles = [json.loads(line)["text"] for line in file]
        compare_with_nltk(articles[:ARTICLE_COUNT], articles[-30:], Path(directory))


if __name__ == "__main__":
    main()
