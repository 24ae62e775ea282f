"""fastText models as a source, against gensim, and what becomes of an index's subwords."""

import gzip
import json
import shutil
import struct
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from gensim.models import fasttext
from gensim.test.utils import datapath
from hypothesis import given
from hypothesis import strategies as st

from nearword.cli.building import build as build_command
from nearword.cli.diff import diff as diff_command
from nearword.client import Client
from nearword.errors import BuildError, InputFileError, InvalidIndexError
from nearword.index import Index, storage
from nearword.index.storage.folder import current_version
from nearword.index.text import subwords
from nearword.index_builder import build, diff, export, promote
from tests.helpers.processes import Server

WORDS = ["night", "nights", "café", "кошка", "кошки", "厨房", "한국어", "🙂", "a", "day"]
UNKNOWN = ["nigth", "cafés", "кошкой", "厨房用具", "🙂🙃", "z", "two words", "a\0b", "é" * 300]
NEW_WORD = (["owl"], np.ones((1, 12)))


def trained(**settings):
    settings = {"vector_size": 12, "bucket": 997, "min_count": 1, "workers": 1} | settings
    return fasttext.FastText([WORDS] * 20, epochs=2, sample=0, **settings)


def saved(model, path):
    fasttext.save_facebook_model(model, str(path))
    return path


def version_of(root):
    return storage.Version.open(root / current_version(root).name)


def composed(root, strings):
    return subwords.read(version_of(root)).vectors(strings)


def assert_close(ours, theirs):
    """Each row to a ten-thousandth of its length, which bounds both cosine and length."""
    assert ours.shape == theirs.shape
    assert (np.linalg.norm(ours - theirs, axis=1) <= 1e-4 * np.linalg.norm(theirs, axis=1)).all()


def assert_agrees(root, vectors):
    index = Index.open(root)
    assert index.info().subwords == "fasttext"
    assert index.vocabulary() == vectors.index_to_key
    assert_close(index.vectors(vectors.index_to_key), vectors.vectors)
    unknown = [word for word in UNKNOWN if word not in vectors.key_to_index]
    assert_close(composed(root, unknown), vectors[unknown])


@pytest.fixture(scope="module")
def model():
    return trained()


@pytest.fixture(scope="module")
def file(model, tmp_path_factory):
    return saved(model, tmp_path_factory.mktemp("model") / "model.bin")


@pytest.fixture(scope="module")
def built(file):
    build(file, file.parent / "index", exact=True)
    return file.parent / "index"


@pytest.fixture
def root(built, tmp_path):
    return shutil.copytree(built, tmp_path / "index")


@pytest.mark.parametrize(
    "name",
    [
        "lee_fasttext.bin",  # the header from before 2017
        "lee_fasttext_new.bin",
        "crime-and-punishment.bin",
        "non_ascii_fasttext.bin",
    ],
)
def test_files_that_fasttext_wrote_agree_with_gensim(name, tmp_path):
    build(datapath(name), tmp_path, exact=True)
    assert_agrees(tmp_path, fasttext.load_facebook_vectors(datapath(name)))


@pytest.mark.parametrize(("min_n", "max_n"), [(3, 6), (1, 2), (0, 1), (5, 5)])
def test_a_file_and_a_model_in_memory_agree_with_gensim(min_n, max_n, tmp_path):
    model = trained(min_n=min_n, max_n=max_n)
    for source in (saved(model, tmp_path / "model.bin"), model.wv):
        build(source, tmp_path / "index", exact=True)
        assert_agrees(tmp_path / "index", model.wv)


@given(st.lists(st.text(min_size=1).filter(lambda text: text not in WORDS), min_size=1))
def test_any_string_agrees_with_gensim(built, model, strings):
    assert_close(composed(built, strings), model.wv[strings])


def test_an_empty_string_has_no_vector(tmp_path):
    build(trained(min_n=1).wv, tmp_path, exact=True)
    assert composed(tmp_path, ["", "z", "\ud800"]).any(axis=1).tolist() == [False, True, True]
    assert composed(tmp_path, []).shape == (0, 12)


def test_a_server_answers_unknown_words_as_gensim_does(built, model):
    with Server(built) as server, Client(server.address) as client:
        assert_close(client.vectors(WORDS + UNKNOWN), model.wv[WORDS + UNKNOWN])
        for word in UNKNOWN:
            found, wanted = dict(client.neighbours(word, 3)), model.wv.most_similar(word, topn=3)
            assert found == pytest.approx(dict(wanted), abs=1e-4)


def test_a_compressed_model(file, model, tmp_path):
    (packed := tmp_path / "model.bin.gz").write_bytes(gzip.compress(file.read_bytes()))
    build(packed, tmp_path / "index", exact=True)
    assert_agrees(tmp_path / "index", model.wv)


@pytest.mark.parametrize("settings", [{"max_n": 0}, {"bucket": 0}, {"min_n": 4, "max_n": 3}])
def test_a_model_without_ngrams_keeps_the_vocabulary_closed(settings, tmp_path, caplog):
    model = trained(**settings)
    for source in (saved(model, tmp_path / "model.bin"), model.wv):
        caplog.clear()
        assert build(source, tmp_path / "index", exact=True).subwords == ""
        assert_close(Index.open(tmp_path / "index").vectors(WORDS), model.wv[WORDS])
        assert "without subwords" in caplog.text


def test_no_subwords_writes_the_older_format(file, model, tmp_path):
    result = CliRunner().invoke(build_command, [str(file), str(tmp_path), "--no-subwords"])
    assert result.exit_code == 0
    manifest = version_of(tmp_path).manifest
    assert (manifest.format, manifest.subwords, manifest.subword_checksums()) == (2, None, {})
    assert_close(Index.open(tmp_path).vectors(WORDS), model.wv[WORDS])


def test_a_limit_keeps_all_subwords(file, model, tmp_path):
    build(file, tmp_path, limit=3, exact=True)
    index = Index.open(tmp_path)
    assert index.vocabulary() == model.wv.index_to_key[:3]
    assert_close(index.vectors(index.vocabulary()), model.wv.vectors[:3])
    assert_close(composed(tmp_path, UNKNOWN), model.wv[UNKNOWN])


def test_the_table_is_never_copied_into_memory(built, tmp_path):
    path = saved(trained(bucket=250_000, vector_size=40), tmp_path / "model.bin")
    tracemalloc.start()
    try:
        for source in (path, tmp_path / "index"):
            build(source, tmp_path / "index", exact=True)
        composed(tmp_path / "index", UNKNOWN)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < path.stat().st_size / 3


def matrix_start(content):
    return content.index(struct.pack("<2q", len(WORDS) + 997, 12))


def patched(content, at, new):
    return content[:at] + new + content[at + len(new) :]


REFUSED = {
    "quantised": lambda data: patched(data, matrix_start(data) - 1, b"\1"),
    "supervised": lambda _: Path(datapath("pang_lee_polarity_fasttext.bin")).read_bytes(),
    "format 13": lambda data: patched(data, 4, b"\x0d"),
    "damaged": lambda data: patched(data, 40, struct.pack("<i", 2**31 - 1)),
    "NaN": lambda data: patched(data, matrix_start(data) + 16 + 48 * 1006, b"\xff" * 4),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_refusal_names_its_cause(cause, file, tmp_path):
    (path := tmp_path / "model.bin").write_bytes(REFUSED[cause](file.read_bytes()))
    with pytest.raises(InputFileError, match=f"model.bin.*{cause}"):
        build(path, tmp_path / "index")


@pytest.mark.parametrize("size", [4, 30, 70, 95, 150, 1000, 48_000])
def test_a_cut_model_is_refused(size, file, tmp_path):
    (path := tmp_path / "model.bin").write_bytes(file.read_bytes()[:size])
    with pytest.raises(InputFileError, match="model is truncated"):
        build(path, tmp_path / "index")


def test_only_utf8_is_an_encoding_for_a_model(file, tmp_path):
    with pytest.raises(InputFileError, match="no other --encoding"):
        build(file, tmp_path, encoding="cp852")
    assert build(file, tmp_path, encoding="UTF8", exact=True).subwords == "fasttext"


@pytest.mark.parametrize("setting", [{"buckets": 998}, {"buckets": 0}, {"max_n": "6"}])
def test_settings_that_do_not_fit_the_table_are_damage(setting, built):
    version = version_of(built)
    version.manifest.subwords |= setting
    with pytest.raises(InvalidIndexError, match="damaged"):
        subwords.read(version)


def test_subwords_pass_to_a_rebuild_and_to_a_copy(root, model, tmp_path):
    build(root, root, exact=True)
    build(root, tmp_path / "rebuilt", exact=True)
    promote(tmp_path / "copy", source=root)
    for each in (root, tmp_path / "rebuilt", tmp_path / "copy"):
        assert_agrees(each, model.wv)
    assert diff(root).subwords == "same"


def test_an_own_vocabulary_changes_no_subwords(root, model, tmp_path):
    (titles := tmp_path / "titles.txt").write_text("nigth\nкошкой\n")
    build(root, root, vocabulary=titles, exact=True, force=True)
    assert Index.open(root).vocabulary() == ["nigth", "кошкой"]
    assert_close(composed(root, UNKNOWN), model.wv[UNKNOWN])
    assert diff(root).subwords == "same"


def test_extending_keeps_the_subwords_or_takes_the_sources(root, model):
    assert build(NEW_WORD, root, extend=True).size == len(WORDS) + 1
    assert_close(composed(root, UNKNOWN), model.wv[UNKNOWN])
    retrained = trained(seed=2).wv
    build(retrained, root, extend=True)
    assert_close(composed(root, UNKNOWN), retrained[UNKNOWN])
    assert diff(root).subwords == "changed"


def test_extending_keeps_a_vocabulary_closed(file, tmp_path, caplog):
    build(NEW_WORD, tmp_path, exact=True)
    assert build(file, tmp_path, extend=True).subwords == ""
    assert "subwords are left out" in caplog.text


def test_subwords_are_lost_only_by_force(root, file):
    with pytest.raises(BuildError, match=r"has fasttext subwords.*--force"):
        build(root, root, subwords=False)
    build(root, root, subwords=False, stage=True)
    with pytest.raises(BuildError, match="has fasttext subwords"):
        promote(root)
    assert "Subwords: lost" in CliRunner().invoke(diff_command, [str(root)]).output
    assert promote(root, force=True).subwords == ""
    build(file, root)
    found = json.loads(CliRunner().invoke(diff_command, [str(root), "--json"]).output)
    assert found["subwords"] == "gained"
    assert (found["old"]["subwords"], found["new"]["subwords"]) == ("", "fasttext")


def test_export_says_that_it_leaves_the_subwords(built, model, tmp_path, caplog):
    export(built, tmp_path / "vectors.npy")
    assert_close(np.load(tmp_path / "vectors.npy"), model.wv.vectors)
    assert "subwords" in caplog.text
