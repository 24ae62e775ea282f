"""The sign bits: their rotation, their files, and the walk and the scan that read them."""

import json
from dataclasses import replace

import numpy as np
import pytest

from nearword.index import Index, storage
from nearword.index.search import graph, kernels, signs
from nearword.index.search.searcher import Searcher
from nearword.index.search.selection import Queries
from nearword.index.storage.vocabulary import Vocabulary
from nearword.index_builder import build, search
from tests.helpers.oracle import sample, unit

SIZE = 6001  # the last block is not full


def rotated(vectors, rotation):
    out = np.empty((len(vectors), rotation.shape[1]), np.float32)
    kernels.rotate(rotation, vectors.astype(np.float32), out, np.empty_like(out[0]))
    return out


@pytest.mark.parametrize("dimension", [61, 64, 100, 300, 777])
def test_signs_estimate_products_within_their_stated_error(rng, dimension):
    # Each vector has a few large values, which is the worst case for a weak rotation.
    vectors = unit(rng.standard_normal((600, dimension)) ** 9)
    rotation = signs.rotation(vectors, rng)
    centred, turned = vectors - vectors.mean(axis=0), rotated(vectors, rotation)
    np.testing.assert_allclose(turned @ turned.T, centred @ centred.T, atol=1e-5)

    lines, _ = signs.encode(turned)
    width = signs.bits(dimension)
    bits = np.unpackbits(lines[:, : width // 8], axis=1, bitorder="little") * 2.0 - 1
    gains = lines.view(np.float32)[:, width // 32]
    errors = gains * (turned @ bits.T) - centred @ centred.T
    errors /= 0.6 * gains * np.linalg.norm(centred, axis=1, keepdims=True)
    assert abs(errors.mean()) < 0.02
    assert 0.9 < errors.std() < 1.1
    assert (errors < -2.58).mean() < 0.008


def built(folder, dimension):
    words, vectors = sample(SIZE, dimension)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(search, "EXACT_UP_TO", 0)
        assert build((words, vectors), folder, stored_lists=0).kind == "approximate"
    (path,) = folder.glob("version-*")
    return storage.Version.open(path), unit(vectors)


@pytest.fixture(scope="module", params=[61, 500])
def signed(request, tmp_path_factory):
    return built(tmp_path_factory.mktemp("signed"), request.param)


@pytest.mark.parametrize("k", [1, 10, 300])
def test_the_scan_finishes_a_walk_that_stops_at_once(signed, rng, k):
    version, units = signed
    structure = graph.Graph.read(version)
    searcher = Searcher(version, Vocabulary(version), structure)
    structure.sign_scan = replace(structure.sign_scan, visits=1)
    parameters = structure.walk("vector", k, graph.Tuned(1.0, 0, 0), 1000)
    vectors = unit(rng.standard_normal((30, units.shape[1]))).astype(np.float32)
    vectors[0] = units[-1]
    queries = Queries(np.empty((30, 0), np.intp), (), vectors)
    found = searcher.many(queries, searcher.everything, parameters, k)
    scores = vectors @ units.T
    assert [len(set(rows)) for rows in found.rows.tolist()] == [k] * 30
    assert found.rows[0, 0] == SIZE - 1
    np.testing.assert_allclose(found.scores, np.take_along_axis(scores, found.rows, 1), atol=1e-5)
    assert np.mean(found.scores >= np.sort(scores)[:, [-k]] - 1e-6) >= 0.99

    # With a margin on the wrong side it must miss, or it has not been reading the signs.
    careless = searcher.many(queries, searcher.everything, parameters._replace(scan_z=-3.0), k)
    assert np.mean(careless.scores >= np.sort(scores)[:, [-k]] - 1e-6) < 0.9


def test_exact_rankings_never_read_the_signs(signed):
    version, units = signed
    blank = {name: bytes(len(version.files[name])) for name in (signs.LINES, signs.BLOCKS)}
    index = Index(storage.Version(version.path, version.manifest, version.files | blank), 1)
    for row in range(20):
        found = [score for _, score in index.neighbours(f"w{row}", exact=True)]
        np.testing.assert_allclose(found, np.sort(units @ units[row])[-2:-12:-1], atol=1e-5)


def test_a_release_without_sign_bits_finds_no_effort_to_walk_at(signed):
    part = json.loads((signed[0].path / storage.MANIFEST).read_text())["graph"]
    assert part["tuned"] == []
    assert part["sign_scan"]["tuned"]


def test_codes_of_one_cache_line_get_no_signs(tmp_path):
    version, _ = built(tmp_path, 60)
    assert not [name for name in version.files if name.startswith("sign")]
