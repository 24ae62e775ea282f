"""Progress bars for long steps: shown on a terminal, absent in a pipe."""

from typing import Any

from tqdm import tqdm


def progress(step: str, total: int | None, unit: str = " words") -> "tqdm[Any]":
    return tqdm(desc=step, total=total, unit=unit, unit_scale=True, disable=None, delay=0.5)
