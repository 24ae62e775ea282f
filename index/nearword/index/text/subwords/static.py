"""A static embedding model: a text's vector is the mean of its tokens' weighted rows."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from importlib.util import find_spec
from typing import TYPE_CHECKING

import numpy as np

from nearword.errors import InvalidIndexError
from nearword.index import cancellation, storage
from nearword.index.arrays import Array, Floats

if TYPE_CHECKING:
    from tokenizers import Tokenizer

TOKENIZER = storage.SUBWORD_FILES + "tokenizer.utf8"
TABLE = storage.SUBWORD_FILES + "table.f32"
INT8_TABLE = storage.SUBWORD_FILES + "table.i8"
WEIGHTS = storage.SUBWORD_FILES + "weights.f32"
MAPPING = storage.SUBWORD_FILES + "mapping.i32"

NEEDS_EXTRA = "a static embedding model needs more packages: pip install 'nearword[models]'"

# Work done between checks for cancellation. Smaller steps stop sooner, but make more calls.
_TEXTS_PER_STEP = 4096
_CHARACTERS_PER_STEP = 2**19


def has_extra() -> bool:
    return all(map(find_spec, ("model2vec_rs", "safetensors", "tokenizers")))


class Encoder:
    """Safe across threads and forks. A mapped table is shared, not copied.

    It runs on model2vec's own engine, whose WordPiece and Unigram tokenizers are many times faster
    than those of the `tokenizers` library. Raises `ValueError` if the parts do not fit together.
    """

    def __init__(
        self,
        tokenizer: str,
        table: Array,
        weights: Array | None,
        mapping: Array | None,
        max_length: int | None,
        normalize: bool,
    ) -> None:
        import model2vec_rs

        rows = None if mapping is None else mapping.astype(np.int64)
        self._engine = model2vec_rs.StaticModel.from_arrays(
            tokenizer, table, normalize, weights, rows, max_length
        )

    def vectors(self, strings: Sequence[str]) -> Floats:
        """The model's own float32 vector for each string, or a row of zeros where it has none."""
        return self._encoded(strings, None)

    def units(self, strings: Sequence[str]) -> Floats:
        """`vectors` at length 1."""
        return self._encoded(strings, True)

    def _encoded(self, strings: Sequence[str], normalize: bool | None) -> Floats:
        if len(strings) == 1 or cancellation.current() is None:
            return self._engine.encode(strings, normalize=normalize)
        vectors = np.empty((len(strings), self._engine.dim), np.float32)
        for step in _steps(strings):
            cancellation.checkpoint()
            vectors[step] = self._engine.encode(strings[step], normalize=normalize)
        return vectors


class StaticModel(Encoder):
    """The model that a version holds."""

    def __init__(self, version: storage.Version) -> None:
        if not has_extra():
            raise InvalidIndexError(f"cannot open {version.path.parent}: {NEEDS_EXTRA}")
        self._version = version
        files, settings = version.files, version.manifest.subwords or {}
        table = INT8_TABLE if INT8_TABLE in files else TABLE
        try:
            super().__init__(
                self._definition(),
                version.array(table, -1, version.manifest.dimension),
                version.array(WEIGHTS) if WEIGHTS in files else None,
                version.array(MAPPING) if MAPPING in files else None,
                settings["max_length"],
                settings["normalize"],
            )
        except (ValueError, KeyError, TypeError, OverflowError):
            raise storage.damaged(version.path / TOKENIZER) from None

    def spans(self, text: str) -> list[tuple[int, int]]:
        """Where each token stands in the part of a text that the model reads."""
        most = self._engine.max_length
        if most is not None:  # the engine cuts a text by characters first, and then by tokens
            text = text[: most * self._engine.tokenizer.median_token_length]
        encoding = self._tokenizer.encode(text, add_special_tokens=False)
        unknown, known = self._engine.tokenizer.unk_token_id, 0
        spans: list[tuple[int, int]] = []
        for token, (start, stop) in zip(encoding.ids, encoding.offsets, strict=True):
            if known == most:
                break
            known += token != unknown
            if spans and start < spans[-1][1]:  # the bytes of one character may be several tokens
                start = spans.pop()[0]
            spans.append((start, stop))
        return spans

    @cached_property
    def _tokenizer(self) -> "Tokenizer":
        """The engine gives no offsets. One text at a time, this library starts no threads."""
        from tokenizers import Tokenizer

        tokenizer = Tokenizer.from_str(self._definition())
        tokenizer.no_padding()
        tokenizer.no_truncation()
        return tokenizer

    def _definition(self) -> str:
        return str(self._version.files[TOKENIZER], "utf-8")


def _steps(strings: Sequence[str]) -> Iterator[slice]:
    start = 0
    while start < len(strings):
        count = _TEXTS_PER_STEP
        while count > 1 and sum(map(len, strings[start : start + count])) > _CHARACTERS_PER_STEP:
            count //= 2
        yield slice(start, start + count)
        start += count
