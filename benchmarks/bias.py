"""Compares the bias probes with WEFE's, times the bias commands, and measures the residual bias after debiasing.

python -m benchmarks.bias VECTOR_FILE EVAL_DIR PROFESSIONS_JSON [--wefe PYTHON]
"""

import json
import statistics
import subprocess
import tempfile
from pathlib import Path

import firth
from benchmarks.common import (
    SCORE_FILES,
    create_parser,
    describe_hardware,
    make_environment,
    measure_median_seconds,
    print_header,
    print_row,
    time_firth,
)
from firth.queries.bias.sentiment_model import load_vader_lexicon
from firth.queries.bias.word_lists import parse_groups
from firth.search.scoring import l2_normalize


def build_shared_lists(model: firth.Model, permutations: int) -> dict:
    """Return the word lists as vocabulary entries, without unknown words, so both programs use the same vectors."""

    def find_entries(words):
        return list(dict.fromkeys(match[1] for word in words if (match := model.embeddings.find_entry(word))))

    gender, used, lexicon = parse_groups("gender"), model.subspace().used, load_vader_lexicon()
    positive = find_entries(word for word, score in lexicon.items() if score > 0)
    negative = find_entries(word for word, score in lexicon.items() if score < 0)
    return {
        **{test: model.weat(test).used for test in ("math-arts", "flowers-insects")},
        "permutations": permutations,
        "gender": list(used.values()),
        "pairs": list(zip(*used.values(), strict=True)),
        "equalise": [pair for words in gender.equalise if len(pair := find_entries(words)) == 2],
        "specific": find_entries(gender.get_specific_words()),
        "words": find_entries(gender.neutral),
        "names": list(model.names_sentiment().used.values()),
        "positive": positive,
        "negative": sorted(set(negative) - set(positive)),
    }


def compare_with_wefe(model: firth.Model, directory: Path, python: str, permutations: int) -> None:
    word_lists = build_shared_lists(model, permutations)
    model.export(directory / "vectors.bin", unfit="skip")
    peer = [python, Path(__file__).with_name("wefe_peer.py"), directory / "vectors.bin"]
    process = subprocess.run(peer, input=json.dumps(word_lists), capture_output=True, text=True, env=make_environment())
    if process.returncode:
        raise SystemExit(process.stderr[-3000:])
    wefe_results, words = json.loads(process.stdout), word_lists["words"]
    lexicon = {"positive": word_lists["positive"], "negative": word_lists["negative"]}

    def compute_effect_size(test: str) -> float:
        """Rescale to WEFE's standard deviation, which has ddof=0."""
        result = model.weat(test, permutations=permutations)
        return result.effect_size * (len(result.scores) / (len(result.scores) - 1)) ** 0.5

    def compute_debiased_lean() -> float:
        rows = [model.embeddings.find_row(word) for word in ["she", "he", *words]]
        she, he, *occupations = l2_normalize(firth.debiased_vectors(model)[rows])
        return statistics.fmean(abs(occupation @ (she - he)) for occupation in occupations)

    jobs = {
        "WEAT math-arts": lambda: compute_effect_size("math-arts"),
        "WEAT flowers-insects; no p-value from WEFE": lambda: compute_effect_size("flowers-insects"),
        "RND": lambda: model.rnd(words).value,
        "RND, not normalised": lambda: model.rnd(words, normalise=False).value,
        "MAC": lambda: model.mac(words).value,
        "ECT": lambda: model.ect(words).value,
        "ECT, not normalised": lambda: model.ect(words, normalise=False).value,
        "RIPA": lambda: model.ripa(words).value,
        "RNSB": lambda: model.rnsb(**lexicon).value,
        "RNSB, not normalised": lambda: model.rnsb(**lexicon, normalise=False).value,
        "hard debiasing in memory": compute_debiased_lean,
    }
    print_header("job", "Firth", "WEFE", "Firth, ms", "WEFE, ms", "speedup")
    for name, function in jobs.items():
        seconds, expected = measure_median_seconds(function, 21), wefe_results[name]
        times = f"{seconds * 1e3:,.2f}", f"{expected['seconds'] * 1e3:,.1f}", f"{expected['seconds'] / seconds:,.1f}x"
        print_row(name, f"{function():.5f}", f"{expected['value']:.5f}", *times)


def time_commands(directory: Path) -> None:
    print_header("command", "seconds", "peak MB")
    for arguments in [
        ["probe", "weat", "m", "math-arts"],
        ["probe", "names", "m"],
        ["probe", "analogies", "m"],
        ["probe", "specific", "m"],
        ["bias", "m", "--html", directory / "report.html"],
        *(["debias", "m", "--method", method] for method in ("hard", "soft", "inlp", "leace")),
        ["bias", "m", "m-debiased@1"],
    ]:
        cost = time_firth(*arguments, "--store", directory / "store")
        label = " ".join(map(str, arguments)).replace(f"{directory}/", "")
        print_row(label, f"{cost.seconds:.1f}", f"{cost.peak_mb:.0f}")


def compare_debiasing_methods(model: firth.Model, store: Path, evaluation_directory: Path, professions: Path) -> None:
    """Measure the lean on the professions of Bolukbasi et al. (2016), excluding those gendered by definition."""
    words = [word for word, by_definition, _ in json.loads(professions.read_text()) if abs(by_definition) < 0.5]
    files, before = [evaluation_directory / name for name in SCORE_FILES], model.lean(words)
    print(f"{len(before.scores)} professions")
    print_header("method", "lean", "removed", "career-family", "clustered", "classified", "recall@10", "score")

    def print_result(name: str, lean: float, audit, recall: str, score: float) -> None:
        values = {finding.id.partition("/")[0]: finding.value for finding in audit.findings}
        removed, career = f"{1 - lean / before.value:z.0%}", f"{audit.probes['weat/career-family'].effect_size:.2f}"
        residual_bias = f"{values['clustering']:.0%}", f"{values['classifier']:.0%}"
        print_row(name, f"{lean:.4f}", removed, career, *residual_bias, recall, f"{score:.1f}")

    configurations = {
        "hard": {},
        "hard, --learn-specific": {"learn_specific": True},
        "soft": {"method": "soft"},
        "soft, with the paper's sums": {"method": "soft", "strength": 0.2 / len(model)},
        "inlp": {"method": "inlp"},
        "leace": {"method": "leace"},
    }
    for index, (name, options) in enumerate(configurations.items()):
        result = firth.debias(model.ref, "debiased", evaluate=files, store=store, **options)
        if not index:
            print_result("none", before.value, result.before, "", result.parent_scores.mean)
        lean = firth.open(result.model, store).lean(words).value
        print_result(name, lean, result.after, f"{result.recall:.2f}", result.scores.mean)


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("file")
    parser.add_argument("evaluation", type=Path)
    parser.add_argument("professions", type=Path, help="data/professions.json of the debiaswe repository")
    parser.add_argument("--wefe", metavar="PYTHON", help="the interpreter of an environment that has WEFE")
    parser.add_argument("--permutations", type=int, default=10_000)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        store = directory / "store"
        model = firth.open(firth.import_vectors(args.file, "m", store=store).model, store)
        print(describe_hardware(), model)
        if args.wefe:
            compare_with_wefe(model, directory, args.wefe, args.permutations)
        time_commands(directory)
        compare_debiasing_methods(model, store, args.evaluation, args.professions)


if __name__ == "__main__":
    main()
