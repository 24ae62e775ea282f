"""The approximate search structure: a graph that links each word to words near it.

This module owns the graph's files, its search parameters and its part of the manifest. FAISS
builds it and `kernels/walk.py` walks it. `search.faiss` is a standard FAISS index, but serving
needs no FAISS: the manifest says where in that file the links lie, and they are mapped in place.
"""

import math
from dataclasses import asdict, dataclass, field
from itertools import pairwise
from typing import Any, Literal, NamedTuple

import numpy as np

from nearword.index import storage
from nearword.index.arrays import Array

# Links for each word. At 64, the walk reaches a recall of 0.99 on both GloVe 50d and Navec 300d.
DEGREE = 64
FACTORY = f"PiPNN{DEGREE},SQ8"
FAISS_FILE = "search.faiss"
COPIES_FILE = "copies.i32"
"""FAISS links only the first of equal vectors. Where there are any, this file gives for each row
the first row with its vector, and the next one or -1."""

DEPTHS = (10, 100, 1000)
"""The values of k that are tuned. Others are interpolated, and a deeper ranking scans."""

Shape = Literal["word", "sum", "vector"]
"""Queries that lie further from every word need a longer walk, so each shape is tuned apart:
one word; a few words whose weights add up to more than 0; anything else."""

MOST_TERMS = 6  # a longer sum drifts towards the mean vector, far from its own words
_SAMPLES = 512  # extra starting rows for a `vector`; they cost about 5 µs
# A filter may remove the best results, and what remains is where misses gather. So a filtered
# query walks deeper, and a scan of the signs takes a wider margin for it.
_EXTRA_DEPTH_IF_FILTERED = 5
_EXTRA_Z_IF_FILTERED = 0.3


class SearchParameters(NamedTuple):
    """How one query walks the graph."""

    depth: int
    """How many best rows it keeps track of."""
    slack: float
    """It follows rows up to this many times as distant as the last of those."""
    ramp: int
    """A short walk needs less slack, so it gets all of it only from this many visits on."""
    limit: int
    """After this many visits it gives up, and a scan takes over. With 0 it never starts."""
    samples: int
    """How many rows, spread over the index, it starts at besides the query's own."""
    visits: int
    """How many visits to expect."""
    most_rejected: int = -1
    """If a filter rejects more rows than this that are nearer than the last best, it gives up."""
    scan_z: float = 0.0
    """If not 0, a walk that gives up is finished by a scan of the signs with this margin."""


SCAN = SearchParameters(0, 1.0, 0, 0, 0, 0)


@dataclass(frozen=True)
class Tuned:
    """The least effort that reached the recall goal, for one shape and depth."""

    slack: float
    ramp: int
    visits: int
    """The mean for the hardest workload."""


@dataclass(frozen=True)
class SignScan:
    """The scan of the sign bits that finishes a walk that gives up."""

    z: float
    """Its margin, in standard errors of an estimate."""
    visits: int
    """How many visits take as long as it does."""


@dataclass
class Graph:
    links: Array
    """For each row, up to `DEGREE` others, then -1."""
    copies: Array
    links_offset: int
    faiss_version: str
    tuned: dict[tuple[Shape, int], Tuned] = field(default_factory=dict)
    """By shape and depth. Where the graph could not reach the goal there is no entry."""
    sign_scan: SignScan | None = None
    """Only where the version has sign bits."""

    @classmethod
    def read(cls, version: storage.Version) -> "Graph | None":
        size, part = version.manifest.size, version.manifest.graph
        if part is None:
            return None
        copies = np.empty((0, 2), np.int32)
        if COPIES_FILE in version.files:
            copies = version.array(COPIES_FILE, size, 2)
        try:
            links = mapped_links(version.files[FAISS_FILE], part["links_offset"], size)
            graph = cls(links, copies, part["links_offset"], part["faiss_version"])
            if scan := part.get("sign_scan"):
                graph.sign_scan = SignScan(float(scan["z"]), max(1, int(scan["visits"])))
            for each in scan["tuned"] if scan else part["tuned"]:
                tuned = Tuned(float(each["slack"]), int(each["ramp"]), int(each["visits"]))
                graph.tuned[each["shape"], each["depth"]] = tuned
        except (LookupError, TypeError, ValueError, OverflowError):
            raise storage.damaged(version.path / storage.MANIFEST) from None
        return graph

    def describe(self, manifest: storage.Manifest) -> None:
        manifest.factory = FACTORY
        tuned = [
            {"shape": shape, "depth": depth, **asdict(each)}
            for (shape, depth), each in self.tuned.items()
        ]
        manifest.graph = {
            "faiss_version": self.faiss_version,
            "links_offset": self.links_offset,
            "tuned": tuned,
        }
        if self.sign_scan:
            # These efforts are too low for a release that knows no sign bits, so it must scan.
            manifest.graph |= {"tuned": [], "sign_scan": asdict(self.sign_scan) | {"tuned": tuned}}

    def parameters(self, shape: Shape, k: int, qualifying: int, limit: int) -> SearchParameters:
        """How to find the best k of `qualifying` rows; `SCAN` where that is surer or faster.

        `limit` is how many visits take as long as an exact scan of those rows.
        """
        size, depth = len(self.links), max(k, DEPTHS[0])
        tuned = self._interpolated(shape, depth)
        if tuned is None:
            return SCAN
        if qualifying >= size:
            return self.walk(shape, depth, tuned, limit)
        # The fewer rows qualify, the further a walk goes, and the less a scan has to read.
        visits = tuned.visits * size // max(qualifying, 1)
        if 2 * qualifying < size and visits > limit:
            return SCAN
        depth += _EXTRA_DEPTH_IF_FILTERED
        most_rejected = _most_rejected(depth, max(qualifying, 1) / size)
        slack = self._slack_down_to(shape, depth, depth + most_rejected)
        if slack is None:
            return SCAN
        effort = Tuned(max(slack, tuned.slack), 0, min(limit, visits))
        usual = self.walk(shape, depth, effort, limit)
        scan_z = usual.scan_z and usual.scan_z + _EXTRA_Z_IF_FILTERED
        return usual._replace(most_rejected=most_rejected, scan_z=scan_z)

    def walk(self, shape: Shape, depth: int, tuned: Tuned, limit: int) -> SearchParameters:
        """A walk at this effort, which gives way to the cheaper of the two scans."""
        samples, scan_z = _SAMPLES if shape == "vector" else 0, 0.0
        if self.sign_scan and self.sign_scan.visits < limit:
            limit, scan_z = self.sign_scan.visits, self.sign_scan.z
        return SearchParameters(
            depth, tuned.slack, tuned.ramp, limit, samples, tuned.visits, scan_z=scan_z
        )

    def _slack_down_to(self, shape: Shape, first: int, last: int) -> float | None:
        """The slack that covers results at these ranks, if the tuner has measured so deep."""
        slack = 1.0
        for depth in DEPTHS:
            if (tuned := self.tuned.get((shape, depth))) is None:
                break
            if depth >= first:
                slack = max(slack, tuned.slack)
            if depth >= last:
                return slack
        return None

    def _interpolated(self, shape: Shape, depth: int) -> Tuned | None:
        for low, high in pairwise(DEPTHS):
            first, second = self.tuned.get((shape, low)), self.tuned.get((shape, high))
            if depth in (low, high):
                return first if depth == low else second
            if depth < high and first and second:
                share = math.log(depth / low, high / low)
                # Where a deeper ranking needs more slack, the need can jump at any depth between,
                # as it does at the edge of a cluster.
                return Tuned(
                    max(first.slack + share * (second.slack - first.slack), second.slack),
                    round(first.ramp ** (1 - share) * second.ramp**share),
                    round(first.visits ** (1 - share) * second.visits**share),
                )
            if depth < high:
                break
        return None


def _most_rejected(depth: int, share: float) -> int:
    """How many near rows a filter that passes this share of all rows may reject by chance.

    That is the mean and three standard deviations, and a few for a short list of words to leave
    out. A filter that rejects more is related to the query. It sends the walk out of the query's
    neighbourhood in a way that the tuner has not measured.
    """
    rejected = depth * (1 - share)
    return int((rejected + 3 * math.sqrt(rejected)) / share) + 5


def shape_of(weights: tuple[float, ...]) -> Shape:
    """The shape of a weighted sum of words. A bare vector has no weights."""
    if len(weights) > MOST_TERMS or sum(weights) <= 0:
        return "vector"
    return "word" if len(weights) == 1 else "sum"


def mapped_links(content: Any, offset: int, size: int) -> Array:
    return np.frombuffer(content, "<i4", size * DEGREE, offset).reshape(size, DEGREE)
