"""`firth plot` and `firth.plot`."""

from xml.etree import ElementTree

import numpy as np

import firth
from tests.support.comparison_models import clustered_model as clustered_model
from tests.support.helpers import get_shared_path, parse_json_output


def read_svg_texts(path):
    return [element.text for element in ElementTree.parse(path).iter("{http://www.w3.org/2000/svg}text")]


def test_plot_renders_markup_characters_as_text(run_cli, tmp_path):
    words = ["$x^2$", "$\\frac{$", "<b>&amp;", "bell\a", "日本"]
    model = firth.publish("markup", words, np.random.default_rng(0).normal(size=(5, 4)))
    assert run_cli("plot", "markup", tmp_path / "map.svg").exit_code == 0
    assert {*words[:3], "bell\\x07", "日本"} <= set(read_svg_texts(tmp_path / "map.svg"))
    assert "font lacks" in firth.plot(model.map(), tmp_path / "map.PNG")[0]
    assert (tmp_path / "map.PNG").read_bytes().startswith(b"\x89PNG")
    original = (tmp_path / "map.PNG").read_bytes()
    firth.plot(model.map("日本"), tmp_path / "map.PNG")  # Overwriting Firth's own plot needs no `force`.
    assert (tmp_path / "map.PNG").read_bytes() != original


def test_plot_labels_words_with_unusual_characters(run_cli, tmp_path):
    assert run_cli("import", get_shared_path("cases/awkward-words.txt"), "--name", "awkward").exit_code == 0
    assert run_cli("plot", "awkward", tmp_path / "map.svg").exit_code == 0
    assert set(firth.open("awkward").words) <= set(read_svg_texts(tmp_path / "map.svg"))


def test_plot_overwrites_only_its_own_files(run_cli, clustered_model, tmp_path):
    (plot_path := tmp_path / "logo.svg").write_text("<svg/>")
    assert "--force" in run_cli("plot", "blobs", plot_path, "g0w0", "g1w0").stderr
    assert plot_path.read_text() == "<svg/>"
    response = parse_json_output(run_cli("plot", "blobs", plot_path, "g0w0", "g1w0", "--force", "--json"))
    assert response == clustered_model.map(words=["g0w0", "g1w0"]).model_dump()
    firth.publish("later", clustered_model.words, clustered_model.vectors[::-1])
    assert run_cli("plot", "blobs", plot_path, "g0w0", "--through", "later").exit_code == 0
    assert {"The path of g0w0", "blobs@1", "later@1"} <= set(read_svg_texts(plot_path))
    assert ".svg or .png" in run_cli("plot", "blobs", tmp_path / "map.jpg").stderr
