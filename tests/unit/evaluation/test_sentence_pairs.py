"""Sentence-pair files, and their scores compared with SciPy."""

import csv
import io
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import spearmanr

import firth
from firth.evaluation.datasets import SimilarityDataset, read_dataset
from firth.evaluation.evaluator import read_datasets
from firth.evaluation.sentence_pairs import SentencePairDataset, parse_sentence_pairs
from firth_store.formats.common import FormatError
from tests.support.helpers import get_shared_path, parse_json_output
from tests.support.input_files import write_file as write_file

ROWS = [
    ("A man plays, and a dog sleeps.", "A man plays the flute.", 2.5),
    ('"It is late," she said.', '"The hour is late; we know it.', 4.0),
    ("#news rain falls on 3 towns", ": it rains in the north", 0.25),
    ("Two cats run.", 'He called them "cats"', 5.0),
]
EXPECTED = SentencePairDataset([[first, second] for first, second, _ in ROWS], [score for *_, score in ROWS])


def format_csv(rows, **options):
    csv.writer(output := io.StringIO(), **options).writerows(rows)
    return output.getvalue()


def format_lines(template, header="", rows=ROWS):
    return header + "".join(template.format(*row, index=index) + "\n" for index, row in enumerate(rows))


def format_sts_benchmark(rows):
    lines = format_lines("main-news\tMSRpar\t2012\t{index:04}\t{2:.3f}\t{0}\t{1}", rows=rows).split("\n")
    lines[1] += "\tA source with a long name\tAnother source with a long name"
    return "\n".join(lines)


GLUE_HEADER = "index\tgenre\tfilename\tyear\told_index\tsource1\tsource2\tsentence1\tsentence2"
GLUE_ROW = "{index}\tmain-news\theadlines\t2015\t7{index}\tnone\tnone\t{0}\t{1}"
SICK_HEADER = "pair_ID\tsentence_A\tsentence_B\trelatedness_score\tentailment_judgment\n"
RECORDS = [{"idx": 7, "score": score, "sentence2": second, "sentence1": first} for first, second, score in ROWS]
LAYOUTS = {
    "csv": format_csv(ROWS),
    "title and comment": "\ufeff# A comment, with a comma\nMy ratings\n\n" + format_csv(ROWS),
    "decimal commas": format_csv([(*row[:2], str(row[2]).replace(".", ",")) for row in ROWS], delimiter=";"),
    "reversed header": format_csv([("Similarity_Score", "Text B", "Text A"), *(row[::-1] for row in ROWS)]),
    "unknown header": format_csv([("left", "right", "value"), *ROWS]),
    "pandas": format_csv([("", 0, 1, 2), *((index, *row) for index, row in enumerate(ROWS))]),
    "score first": format_lines("{2}\t{0}\t{1}"),
    "sts benchmark": format_sts_benchmark(ROWS),
    "glue": format_lines(GLUE_ROW + "\t{2}", GLUE_HEADER + "\tscore\n"),
    "sick": format_lines("{index}\t{0}\t{1}\t{2}\tNEUTRAL", SICK_HEADER),
    "json lines": "\r\n\r\n".join(map(json.dumps, RECORDS)),
    "fenced json": "```json\n" + "\n".join(map(json.dumps, RECORDS)) + "\n```\n",
    "json array": json.dumps(RECORDS, indent=2).replace('"score"', '"label"'),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts_are_equivalent(write_file, layout):
    assert read_dataset(write_file(LAYOUTS[layout])) == EXPECTED


def test_text_may_have_line_breaks_or_no_spaces(write_file):
    rows = [("It rains.\nIt pours.", "The sun is out.", 1), ("一个女孩在梳头。", "一个女孩在给她的头发做发型", 4)] * 2
    assert read_dataset(write_file(format_csv(rows))).pairs == [list(row[:2]) for row in rows]


@pytest.mark.parametrize(
    ("header", "entry", "expected_type", "has_warning"),
    [
        ("", "cat", SimilarityDataset, False),
        ("text1,text2,score\n", "cat", SimilarityDataset, False),
        ("", "red wine", SimilarityDataset, True),
        ("text1,text2,score\n", "red wine", SentencePairDataset, False),
        ("", "the red wine of France", SentencePairDataset, False),
        ("word1,word2,score\n", "the red wine of France", SimilarityDataset, True),
    ],
)
def test_kind_follows_header_and_entry_length(write_file, caplog, header, entry, expected_type, has_warning):
    dataset = read_dataset(write_file(header + f"{entry},{entry}s,1.5\n" * 3))
    assert dataset == expected_type([[entry, f"{entry}s"]] * 3, [1.5] * 3)
    assert ("read as word pairs" in caplog.text) == has_warning


@pytest.mark.parametrize(
    ("text", "phrase"),
    [
        (format_lines(GLUE_ROW, GLUE_HEADER + "\n"), "columns 4, 5 all hold numbers"),
        (format_lines("{index}\t{0}\t{1}", "id\ttext1\ttext2\n"), "no column of scores"),
        (format_lines("{index}\t{0}\t{1}", rows=ROWS * 3), "no column of scores"),
        (format_lines("{0}\t{1}"), "no column of scores"),
        (format_lines("{0}\t{1}\t{0}\t{2}"), "3 columns of texts"),
        (format_csv(ROWS) + "One, two and three.,Four and five.,3\n", "line 5"),
        (format_csv(ROWS) + "One and two.,,3\n", "line 5"),
        (format_csv([("One and two.", "Four and five.", "N/A"), *ROWS]), "line 1"),
        (json.dumps(RECORDS[0]) + '\n{"sentence1": "a", "sentence2": null, "score": 1}', "line 2"),
        (json.dumps(RECORDS[0]) + '\n{"sentence1": "a", "sentence2": "b", "score": NaN}', "line 2"),
        (json.dumps(RECORDS[0]) + '\n\n{"sentence1": "a', "line 3: invalid JSON"),
        (json.dumps(RECORDS[0]) + "\n[1]", "expected an object"),
        ("One and two.,Four and five.,\n" + format_csv(ROWS), "line 1"),
        (json.dumps(RECORDS)[:-1], "not closed"),
    ],
)
def test_invalid_file_error_names_cause(write_file, text, phrase):
    with pytest.raises(firth.InputError, match=phrase):
        read_dataset(write_file(text))


@given(st.lists(st.sampled_from(["a b.", "text1", "text2", "score", "1", '{"', *',\t\n":[]}#']), max_size=30))
def test_arbitrary_text_is_parsed_or_raises_format_error(parts):
    try:
        dataset = parse_sentence_pairs("".join(parts))
    except FormatError:
        return
    assert dataset is None or [len(pair) for pair in dataset.pairs] == [2] * max(1, len(dataset.scores))


def test_sts_benchmark_is_read_like_the_csv_module(write_file):
    path = get_shared_path("data/eval/stsb/stsb-en-dev.csv")
    with path.open(newline="") as file:
        rows = [(first.strip(), second.strip(), float(score)) for first, second, score in csv.reader(file)]
    assert read_dataset(path) == SentencePairDataset([list(row[:2]) for row in rows], [row[2] for row in rows])
    assert read_dataset(write_file(format_sts_benchmark(rows))).pairs == [list(row[:2]) for row in rows]


@pytest.mark.parametrize("weighting", ["mean", "sif"])
def test_pair_without_vector_is_scored_with_zero_cosine(run_cli, noise_model, write_file, weighting):
    rng = np.random.default_rng(0)
    pairs = [[" ".join(f"w{row}" for row in rng.integers(20, size=4)) for _ in range(2)] for _ in range(30)]
    cosines = [noise_model.text_similarity(*pair, weighting).score for pair in pairs]
    ratings = [*rng.random(30), 5]
    pairs.append(["w1 w2 w3 w4", "no word is known"])
    path = write_file(format_csv([(*pair, rating) for pair, rating in zip(pairs, ratings, strict=True)]))
    [result] = parse_json_output(run_cli("eval", noise_model.ref, path, "--weighting", weighting, "--json"))["results"]
    assert (result["kind"], result["covered"], result["total"]) == ("sentences", 30, 31)
    assert result["score"] == pytest.approx(100 * spearmanr([*cosines, 0], ratings)[0])


def test_training_refuses_sentence_pairs(write_file):
    with pytest.raises(firth.InputError, match="evaluate the published version"):
        read_datasets([write_file(format_csv(ROWS))])
