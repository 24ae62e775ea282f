import itertools
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pytest

from nearword.cli import drawing
from nearword.index import Index
from nearword.index_builder import build, train
from tests.helpers.commands import run
from tests.index_builder.test_training import EIGHT


def test_svg_labels_are_the_words_as_text(server, oracle, tmp_path):
    words, output = ["$x^$", '"', "\x1b[31mred", "кошка"], tmp_path / "plot.svg"
    options = "--neighbours", 1, "--arrow", "w1", "w2", "--server", server.address
    assert run("plot", *words, "-o", output, *options).stderr == ""
    labels = {node.text for node in ElementTree.parse(output).iterfind(".//{*}text")}
    assert labels >= {"$x^$", '"', r"\x1b[31mred", "кошка", "w1", "w2"}
    assert oracle.neighbours("кошка")[0][0] in labels


def test_png(folder, tmp_path):
    run("plot", "w1", "w2", "-o", tmp_path / "plot.PNG", "--index", folder)
    assert (tmp_path / "plot.PNG").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["w1", "-o", "plot.png"], "at least two"),
        (["w1", "xxx", "yyy", "-o", "plot.png"], "'xxx', 'yyy'"),
        (["w1", "w2", "-o", "plot.doc"], ".png or .svg"),
        (["w1", "w2", "-o", "absent/plot.png"], "cannot write"),
    ],
)
def test_errors(folder, tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    assert cause in run("plot", *arguments, "--index", folder).stderr
    assert not list(tmp_path.iterdir())


def test_a_missing_extra_is_named(folder):
    code = "import sys; sys.modules['matplotlib'] = None; from nearword.cli import main; main()"
    command = [sys.executable, "-c", code, "plot", "w1", "w2", "-o", "x.png", "--index", folder]
    assert "pip install '.[plot]'" in subprocess.run(command, capture_output=True, text=True).stderr


def test_labels_do_not_overlap_even_on_one_spot(rng):
    vectors = rng.standard_normal((80, 10))
    vectors[:25] = vectors[0]
    figure = drawing.draw({f"word{'s' * (at % 9)}{at}": 0 for at in range(80)}, vectors, set(), [])
    figure.canvas.draw()
    boxes = [label.get_window_extent() for label in figure.axes[0].texts]
    assert len(boxes) == 80
    assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))


def test_like_words_of_the_eight_sentences_sit_together(tmp_path):
    (tmp_path / "corpus").write_text(EIGHT)
    train(tmp_path / "corpus", tmp_path / "vectors", window=1, weighting="counts", dim=0)
    build(tmp_path / "vectors", tmp_path / "index")
    index = Index.open(tmp_path / "index")
    words = index.vocabulary()
    points = dict(zip(words, drawing.plane(index.vectors(words, unit=True)), strict=True))

    def distance(a, b):
        return np.linalg.norm(points[a] - points[b])

    assert max(distance("dog", "cat"), distance("dog", "bird"), distance("a", "the")) < 0.3
    assert distance("dog", "the") > 1


@pytest.mark.parametrize(("count", "length"), [(2, 30), (40, 12), (60, 30)])
def test_labels_stay_inside_the_axes(rng, count, length):
    words = {str(at).rjust(length, "W"): 0 for at in range(count)}
    figure = drawing.draw(words, rng.standard_normal((count, 10)), set(), [])
    figure.canvas.draw()
    (axes,) = figure.axes
    corners = np.concatenate([label.get_window_extent().corners() for label in axes.texts])
    assert len(corners) == 4 * count
    assert all(axes.get_window_extent().contains(*corner) for corner in corners)
