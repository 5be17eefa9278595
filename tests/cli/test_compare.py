"""`firth compare` and `firth path`."""

import pytest

import firth
from tests.support.comparison_models import era_models as era_models
from tests.support.helpers import make_topic_text, parse_json_output


def test_words_swapped_in_corpus_have_largest_shift(run_cli, tmp_path):
    first, second = make_topic_text(seed=1), make_topic_text(seed=2)
    swap = {"t1w4": "t7w9", "t7w9": "t1w4"}
    second = "\n".join(" ".join(swap.get(word, word) for word in line.split()) for line in second.split("\n"))
    for name, text, dim in (("first", first, 16), ("second", second, 24), ("mixed", first + second, 16)):
        (tmp_path / name).write_text(text)
        assert run_cli("train", tmp_path / name, "--name", name, "--algo", "ppmi-svd", "--dim", dim).exit_code == 0
    for later in ("second", "mixed"):
        moved = parse_json_output(run_cli("compare", "first", later, "--json", "--no-bias"))["moved"]
        assert {shifted["word"] for shifted in moved[:2]} == swap.keys()


def test_compare_prints_bias_changes(bias_model, run_cli):
    assert "direct/gender" in run_cli("compare", bias_model.ref, firth.debias(bias_model.ref).model).stdout


def test_eval_option_scores_both_versions(royal_model, run_cli, tmp_path):
    swapped = firth.publish("swapped", royal_model.words, royal_model.vectors[[1, 0, 2, 3, 4, 5, 6, 7]])
    (pairs := tmp_path / "pairs.txt").write_text("man king 9\nman apple 5\nwoman king 1\n")
    result = run_cli("compare", royal_model.ref, swapped.ref, "--eval", pairs, "--json", "--no-bias")
    [change] = parse_json_output(result)["scores"]
    assert (change["before"], change["after"], change["change"]) == pytest.approx((100, -100, -200))


def test_compare_with_word_prints_neighbour_overlap(era_models, run_cli):
    early, late = era_models
    overlap = early.compare_neighbours(late, "w3", 20).overlap
    assert f"{overlap:.0%} are in both" in run_cli("compare", "early", late.ref, "w3", "-k", 20).stdout


def test_path_lists_versions_without_the_word(era_models, royal_model, run_cli):
    assert "Not in royal@1" in run_cli("path", "early", "royal", "late", "w5").stdout
