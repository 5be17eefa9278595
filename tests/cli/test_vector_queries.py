"""The commands for vector queries return the same results as the library."""

import firth
from tests.support.helpers import parse_json_output


def test_synonyms_file_escapes_special_characters_and_omits_invalid_terms(run_cli, tmp_path):
    words = {"c#": 0, "a,b=>c\\": 1, "C#": 2, "...": 3, "new_york": 4, "line\nbreak": 5, "far": 900}
    firth.publish("m", list(words), [[100, slope] for slope in words.values()])
    path = tmp_path / "s.txt"
    assert run_cli("synonyms", "m", path, "-k", 2).exit_code == 0
    rules = [line for line in path.read_text().splitlines() if not line.startswith("#")]
    assert len(rules) == 4
    assert rules[0] == r"c\# => c\#, a\,b\=>c\\, new york"
    assert run_cli("synonyms", "m", path).exit_code == 0
    path.write_text(edited_text := path.read_text().replace(", new york", ""))
    assert "--force" in run_cli("synonyms", "m", path).stderr
    assert path.read_text() == edited_text


def test_query_options_match_library_results(run_cli, royal_model, tmp_path):
    (words_path := tmp_path / "words.txt").write_bytes(b"\xef\xbb\xbfman\r\n\r\nNew York \r\nzzz\r\n")
    (triples_path := tmp_path / "triples.txt").write_text("man king woman\nman\tNew York\twoman\nman,king\n")
    words = ["man", "New York", "zzz"]
    for arguments, expected in [
        (["neighbours", "royal", "king", "--allow-file", words_path], royal_model.neighbours("king", allow=words)),
        (
            ["neighbours", "royal", "man", "--weighted", "king", -2],
            royal_model.neighbours(positive={"man": 1, "king": -2}),
        ),
        (
            ["neighbours", "royal", "--text", "a king", "--metric", "dot"],
            royal_model.neighbours(text="a king", metric="dot"),
        ),
        (["neighbours", "royal", "--batch", words_path, "-k", 2], royal_model.neighbours_batch(words, k=2)),
        (
            ["analogy", "royal", "man", "king", "woman", "--method", "3CosMul"],
            royal_model.analogy("man", "king", "woman", method="3cosmul"),
        ),
        (
            ["analogy", "royal", "--batch", triples_path],
            royal_model.analogy_batch([("man", "king", "woman"), ("man", "New York", "woman"), ["x"]]),
        ),
        (["similarity", "royal", "--text", "a king", "a man"], royal_model.text_similarity("a king", "a man")),
        (["distance", "royal", "a king", "a man"], royal_model.distance("a king", "a man")),
        (["matrix", "royal", "king", "man", "--column", "km/h"], royal_model.matrix(["king", "man"], ["km/h"])),
        (["rank", "royal", "king", "--file", words_path], royal_model.rank("king", words)),
        (["odd-one-out", "royal", "king", "man", "apple"], royal_model.odd_one_out(["king", "man", "apple"])),
        (["vector", "royal", "--text", "a king", "--weighting", "sif"], royal_model.text_vector("a king", "sif")),
        (["vector", "royal", "--batch", words_path], royal_model.vector_batch(words)),
        (["vocabulary", "royal", "--prefix", "k", "--limit", 1], royal_model.vocabulary("k", limit=1)),
        (["synonyms", "royal", "--words", words_path], royal_model.synonyms(words)),
    ]:
        assert parse_json_output(run_cli(*arguments, "--json")) == expected.model_dump(mode="json"), arguments
        assert run_cli(*arguments).exit_code == 0


def test_commands_match_library_results(run_cli, royal_model):
    for arguments, expected in [
        (["vector", "royal", "King"], royal_model.vector("King")),
        (["similarity", "royal", "king", "km/h"], royal_model.similarity("king", "km/h")),
        (["neighbours", "royal@1", "king", "-k", 2], royal_model.neighbours("king", 2)),
        (
            ["neighbors", "royal", "king", "--negative", "man"],
            royal_model.neighbours(positive=["king"], negative=["man"]),
        ),
        (["neighbours", "royal", "--vector", "[1, -2, 3]"], royal_model.neighbours(vector=[1, -2, 3])),
        (["analogy", "royal", "man", "king", "woman"], royal_model.analogy("man", "king", "woman")),
        (["show", "royal"], firth.describe("royal")),
    ]:
        assert parse_json_output(run_cli(*arguments, "--json")) == expected.model_dump(mode="json")
        assert run_cli(*arguments).exit_code == 0


def test_plain_text_output(run_cli, royal_model):
    result = run_cli("neighbours", "royal", "King", "-k", 2)
    assert (result.stdout, result.stderr) == ("0.800  man\n0.600  new_york\n", "royal@1, 'King' as 'king'\n")
    result = run_cli("neighbours", "royal", "kign")
    assert (result.exit_code, result.stdout) == (1, "")
    assert "Did you mean 'king'?" in result.stderr


def test_control_characters_are_escaped_in_output(run_cli):
    firth.publish("m", ["a", "\x1b]0;title\x07"], [[1], [1]])
    assert run_cli("neighbours", "m", "a").stdout == "1.000  \\x1b]0;title\\x07\n"
