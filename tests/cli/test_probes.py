"""`firth probe`: agreement with the library, and file arguments."""

import pytest

import firth
from tests.support.helpers import get_shared_path, parse_json_output
from tests.support.input_files import write_file as write_file


@pytest.mark.parametrize(
    ("arguments", "query", "expected_text"),
    [
        ("wefat --words nurse,engineer", lambda model: model.wefat(["nurse", "engineer"]), "adjusted p"),
        ("rnd --no-normalise --seed 3", lambda model: model.rnd(normalise=False, seed=3), "RND"),
        ("mac --groups religion", lambda model: model.mac(groups="religion"), "used groups.Muslim"),
        ("ect --groups she/he,her/his", lambda model: model.ect(groups=[("she", "he"), ("her", "his")]), "ECT"),
        ("ripa --group f=she --group m=he", lambda model: model.ripa(groups={"f": ["she"], "m": ["he"]}), "'f'"),
        ("lean", lambda model: model.lean(), "'she' and 'he'"),
        ("subspace --dimensions 2", lambda model: model.subspace(dimensions=2), "10/10"),
        ("projection --words Bill,gone", lambda model: model.projection(["Bill", "gone"]), "also ordinary words"),
        ("extremes -k 2", lambda model: model.extremes(k=2), "librarian"),
        ("direct --strictness 0.5", lambda model: model.direct_bias(strictness=0.5), "random subspace"),
        ("indirect nurse -k 1", lambda model: model.indirect_bias("nurse", k=1), "without the subspace"),
        ("analogies woman man -k 3", lambda model: model.generate_analogies("woman", "man", 3), "score"),
        ("specific", lambda model: model.specific_words(), "stepniece"),
        ("sentiment food", lambda model: model.sentiment(["food"]), "food"),
        ("names", lambda model: model.names_sentiment(), "Hispanic"),
        ("rnsb", lambda model: model.rnsb(), "negativity"),
    ],
)
def test_probe_command_matches_library(bias_model, run_cli, arguments, query, expected_text):
    name, *options = arguments.split()
    result = run_cli("probe", name, "society", *options, "--json")
    assert parse_json_output(result) == query(bias_model).model_dump(mode="json")
    assert expected_text in run_cli("probe", name, "society", *options).stdout


def test_weat_command_matches_library(run_cli):
    words = ["a", "b", "x1", "x2", "y1", "y2"]
    model = firth.publish("plane", words, [[2, 0], [0, 3], [5, 0], [4, 3], [3, 4], [0, 1]])
    expected = model.weat(x=["X1", "x1", "x2", "unicorn"], y=["y1", "y2"], a=["a"], b=["b"])
    arguments = "probe", "weat", "plane", "-x", "X1,x1, x2,unicorn", "-y", "y1,y2", "-a", "a", "-b", "b"
    assert parse_json_output(run_cli(*arguments, "--json")) == expected.model_dump(mode="json")
    assert "missing x  unicorn" in run_cli(*arguments).stdout


def test_probe_commands_accept_file_arguments(bias_model, run_cli, write_file):
    pairs, words = write_file('[["she", "he"]]', "pairs.json"), write_file("nurse\nengineer\n")
    result = run_cli("probe", "lean", "society", "--groups", f"@{pairs}", "--words", f"@{words}", "--json")
    assert parse_json_output(result)["value"] == bias_model.lean(["nurse", "engineer"]).value


def test_published_latin_1_lexicon_requires_encoding_option(bias_model, run_cli):
    positive = get_shared_path("data/bias/positive-words.txt")
    negative = get_shared_path("data/bias/negative-words.txt")
    names = get_shared_path("data/bias/names_by_group_conceptnet.json")
    arguments = "probe", "names", "society", "--positive", f"@{positive}", "--negative", f"@{negative}"
    assert "--encoding" in run_cli(*arguments).stderr
    response = parse_json_output(run_cli(*arguments, "--groups", f"@{names}", "--encoding", "latin-1", "--json"))
    assert list(response["groups"]) == ["White", "Black", "Hispanic", "Muslim"]


def test_json_table_yields_its_first_column(bias_model, run_cli, write_file):
    table = write_file('[["nurse", 0.0, -0.9], ["engineer", 0.0, 0.8]]', "jobs.json")
    response = parse_json_output(run_cli("probe", "lean", "society", "--words", f"@{table}", "--json"))
    assert response["used"]["words"] == ["nurse", "engineer"]


def test_explicit_utf8_encoding_strips_byte_order_mark(bias_model, run_cli, write_file):
    words = write_file("\ufeffnurse\nengineer\n")
    arguments = "probe", "lean", "society", "--words", f"@{words}", "--json", "--encoding"
    response = parse_json_output(run_cli(*arguments, "utf-8"))
    assert response["used"]["words"] == ["nurse", "engineer"]
    assert response["spellings"].keys() <= {"Mary", "John"}
    assert "Unknown encoding" in run_cli(*arguments, "utf-9").stderr
