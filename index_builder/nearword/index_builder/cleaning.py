"""What happens to a row, whatever format it came in: kept, repaired, dropped or refused."""

import numpy as np

from nearword.arguments import MAX_WORD_BYTES
from nearword.errors import quote
from nearword.index.arrays import Floats, norms
from nearword.index_builder.reading import Chunk, Report
from nearword.index_builder.reading.encodings import Decoder

_LARGEST = float(np.finfo(np.float32).max)


class Cleaner:
    def __init__(self, report: Report) -> None:
        self._report = report
        self._words: dict[bytes, None] = {}
        self._decoder = Decoder(report)

    def keep(self, chunk: Chunk) -> tuple[Floats, Floats]:
        """The unit vectors and lengths of the rows to keep."""
        with np.errstate(invalid="ignore"):  # a signalling NaN, which is refused just below
            vectors, lines = np.asarray(chunk.vectors, np.float64), chunk.lines.tolist()
        lengths = self._lengths(vectors, lines) if chunk.lengths is None else chunk.lengths
        dropped = []
        for at, (word, length) in enumerate(zip(chunk.words, lengths.tolist(), strict=True)):
            if not word.isascii():
                word = self._decoder.text(word, lines[at]).encode()
            if len(word) > MAX_WORD_BYTES:
                raise self._report.refusal(
                    f"the word {quote(word.decode())} is longer than {MAX_WORD_BYTES:,} bytes",
                    lines[at],
                )
            if word and length and word not in self._words:
                self._words[word] = None
                continue
            dropped.append(at)
            if not word:
                self._report.note("rows with no word, dropped", lines[at])
            elif not length:
                self._report.note("zero vectors, dropped since they have no direction", lines[at])
            else:
                self._report.note("duplicate words, dropped in favour of the first", lines[at])
        if dropped:
            vectors, lengths = np.delete(vectors, dropped, axis=0), np.delete(lengths, dropped)
        if chunk.lengths is not None:
            return vectors.astype(np.float32), lengths  # scaling again would change last bits
        return np.divide(vectors, lengths[:, None], np.empty(vectors.shape, np.float32)), lengths

    def finish(self) -> list[bytes]:
        """The words that were kept, in order."""
        self._decoder.finish()
        if not self._words:
            raise self._report.refusal("it holds no vectors, or only zero vectors")
        return list(self._words)

    def _lengths(self, vectors: Floats, lines: list[int]) -> Floats:
        lengths = norms(vectors)
        for at in np.flatnonzero(~(lengths < _LARGEST)).tolist():
            if not np.abs(vectors[at]).max() <= _LARGEST:
                raise self._report.refusal(
                    "a value is NaN, infinite or too large for float32; "
                    "the training that made the vectors probably diverged",
                    lines[at],
                )
        tiny = lengths < 1e-140  # their squares underflow
        lengths[tiny] = np.hypot.reduce(np.abs(vectors[tiny]), axis=1)
        return lengths
