"""Draws words in a plane, with labels that keep clear of each other."""

import io
import logging
import math
import warnings
from collections.abc import Iterable, Mapping

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.text import Annotation

from nearword.cli.printing import printable
from nearword.index.arrays import Floats
from nearword.index.projection import plane

_DPI = 144
_PIXELS_PER_POINT = _DPI / 72
_LONGEST_LABEL = 30
_GAP = 8  # pixels
_MISSING_GLYPH = "Glyph .* missing from font"


def draw(
    groups: Mapping[str, int], vectors: Floats, main: set[str], arrows: Iterable[tuple[str, str]]
) -> Figure:
    """`groups` gives each word its colour, and the `main` words are bold."""
    points = dict(zip(groups, plane(vectors), strict=True))
    scale = max(1, math.sqrt(len(points) / 40))
    figure = Figure(figsize=(8 * scale, 6 * scale), dpi=_DPI)
    FigureCanvasAgg(figure)
    axes = figure.add_axes((0.08, 0.09, 0.89, 0.88))
    axes.set(xlabel="first SVD component", ylabel="second SVD component")
    axes.spines[["top", "right"]].set_visible(False)
    x, y = np.array(list(points.values())).T
    axes.scatter(x, y, s=18, c=[f"C{g}" for g in groups.values()])
    axes.margins(0.14)
    axes.set_aspect("equal", adjustable="datalim")
    axes.apply_aspect()
    for a, b in arrows:
        style = {"arrowstyle": "->", "color": "0.45", "shrinkA": 4, "shrinkB": 4}
        axes.annotate("", tuple(points[b]), tuple(points[a]), arrowprops=style)
    labels = [_label(axes, word, point, word in main) for word, point in points.items()]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", _MISSING_GLYPH)
        _spread(axes, labels)
    return figure


def rendered(figure: Figure, kind: str) -> bytes:
    image = io.BytesIO()
    # As text, SVG labels can be searched, and the viewer finds fonts for any script.
    with rc_context({"svg.fonttype": "none"}), warnings.catch_warnings(record=True) as caught:
        warnings.filterwarnings("always", _MISSING_GLYPH)
        figure.savefig(image, format=kind, bbox_inches="tight")
    if kind == "png" and any("Glyph" in str(warning.message) for warning in caught):
        logging.getLogger("nearword").warning("the font lacks some characters; SVG shows them")
    return image.getvalue()


def _label(axes: Axes, word: str, point: Floats, bold: bool) -> Annotation:
    return axes.annotate(
        printable(word if len(word) <= _LONGEST_LABEL else word[:_LONGEST_LABEL] + "…"),
        tuple(point),
        xytext=(0, 0),
        textcoords="offset points",
        ha="center",
        va="center",
        fontsize=11 if bold else 10,
        fontweight="bold" if bold else "normal",
        parse_math=False,
        usetex=False,
    )


def _spread(axes: Axes, labels: list[Annotation]) -> None:
    """Move each label to the nearest free place, with a line to its dot if that is far.

    A place is free if the label lies inside the axes there and covers no dot or earlier label.
    If the axes have no such place left, the label takes the nearest place inside them.
    """
    low, high = axes.get_window_extent().padded(-_GAP / 2).get_points()
    farthest = float(np.hypot(*(high - low)))
    dots = axes.transData.transform([label.xy for label in labels])
    centres, halves = list(dots), [np.full(2, _GAP / 2)] * len(dots)  # the boxes that are taken
    for label, dot in zip(labels, dots, strict=True):
        half = np.array(label.get_window_extent().size) / 2 + 2
        taken, reach = np.array(centres), np.array(halves) + half
        distances, offsets = _places(half, farthest)
        inside = ((dot + offsets - half >= low) & (dot + offsets + half <= high)).all(axis=1)
        free = (
            at
            for at in np.flatnonzero(inside)
            if (np.abs(taken - dot - offsets[at]) >= reach).any(axis=1).all()
        )
        chosen = next(free, inside.argmax())
        distance, offset = distances[chosen], offsets[chosen]
        label.xyann = tuple(offset / _PIXELS_PER_POINT)
        centres.append(dot + offset)
        halves.append(half)
        if distance > _GAP:
            ends = axes.transData.inverted().transform(
                [dot, dot + offset - offset.clip(-half, half)]
            )
            axes.plot(*ends.T, color="0.5", linewidth=0.7, zorder=0, scalex=False, scaley=False)


def _places(half: Floats, farthest: float) -> tuple[Floats, Floats]:
    """Gaps between a dot and its label, smallest first, and the label's centre from the dot."""
    angles = np.radians([0, 180, 90, 270, 45, 135, 315, 225, 20, 160, 340, 200])
    ways = np.column_stack([np.cos(angles), np.sin(angles)])
    gaps = np.arange(_GAP, farthest, _GAP, dtype=float)
    offsets = ways / np.abs(ways).max(axis=1, keepdims=True) * half + ways * gaps[:, None, None]
    return gaps.repeat(len(ways)), offsets.reshape(-1, 2)
