"""Reads a static embedding model: a folder, or a matrix whose word list is a tokenizer.json."""

import json
from collections.abc import Generator, Iterable, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any
from unicodedata import east_asian_width

import numpy as np

from nearword.errors import BuildError
from nearword.index.arrays import Array, Floats
from nearword.index.text.subwords import static
from nearword.index_builder import reading
from nearword.index_builder.reading import Chunk, Options, Report, opening
from nearword.index_builder.reading.report import rows_per_chunk
from nearword.index_builder.writer import Writer

_TENSORS, _TOKENIZER = "model.safetensors", "tokenizer.json"
_PLACES = (".", "0_StaticEmbedding")
_CONFIGS = ("config.json", "config_sentence_transformers.json")
_TABLE_NAMES = ("embeddings", "embedding.weight")
_MODULES = ("StaticEmbedding", "Normalize")
_DEFAULT_MAX_LENGTH = 512  # model2vec's


class Model:
    def __init__(
        self,
        definition: str,
        table: Array,
        tensors: dict[str, Array],
        config: dict[str, Any],
        report: Report,
    ) -> None:
        """`definition` is the tokenizer's JSON, and `tensors` may have `weights` and `mapping`."""
        if table.ndim != 2 or table.dtype.kind not in "fiu":
            raise report.refusal(f"it must be a matrix of numbers, not of shape {table.shape}")
        report.check_dimension(table.shape[1])
        self.definition, self.dimension = definition, table.shape[1]
        weights, self._mapping = tensors.get("weights"), tensors.get("mapping")
        with np.errstate(over="ignore"):  # refused just below
            self._table = table if table.dtype == np.int8 else np.asarray(table, np.float32)
            self._weights = None if weights is None else np.asarray(weights, np.float32)
        for values in (self._table, self._weights):
            if (
                values is not None
                and values.size
                and not np.isfinite([values.min(), values.max()]).all()
            ):
                raise report.refusal("a value is NaN, infinite or too large for float32")
        self._settings = {
            "max_length": config.get("max_length", _DEFAULT_MAX_LENGTH),
            "normalize": bool(config.get("normalize")),
        }
        try:
            self._encoder = static.Encoder(
                definition, self._table, self._weights, self._mapping, **self._settings
            )
        except (ValueError, TypeError, OverflowError) as error:
            raise report.refusal(f"the model cannot be loaded: {error}") from None

    def vectors(self, strings: Sequence[str]) -> Floats:
        return self._encoder.vectors(strings)

    def write(self, writer: Writer) -> None:
        writer.append(static.TOKENIZER, self.definition.encode())
        name = static.INT8_TABLE if self._table.dtype == np.int8 else static.TABLE
        step = rows_per_chunk(self.dimension)
        for start in range(0, len(self._table), step):
            writer.append(name, self._table[start : start + step])
        for name, values in ((static.WEIGHTS, self._weights), (static.MAPPING, self._mapping)):
            if values is not None:
                writer.append(name, values)
        writer.manifest.subwords = {"kind": "tokenizer", **self._settings}


def is_folder(path: Path) -> bool:
    return any((path / place / _TENSORS).is_file() for place in _PLACES)


def read_folder(root: Path, options: Options) -> tuple[Report, Generator[Chunk]]:
    """The rows are the model's whole words, each with the vector that it gives that string."""
    report = Report(str(root), "word", root.resolve().name, options=options)
    reading.check_no_file_options(report, "a folder")
    _require_extra()
    place = next(root / each for each in _PLACES if (root / each / _TENSORS).is_file())
    tensors = _tensors(place / _TENSORS, (*_TABLE_NAMES, "weights", "mapping"))
    table = next((tensors[name] for name in _TABLE_NAMES if name in tensors), None)
    steps = [each.get("type") for each in _json(root / "modules.json", list) if type(each) is dict]
    if table is None or not all(str(step).endswith(_MODULES) for step in steps):
        raise report.refusal(
            "this is no static embedding model, which is only a table with a row for each token; "
            "model2vec can distil one from a transformer"
        )
    config = _json(root / _CONFIGS[0], dict) or _json(root / _CONFIGS[1], dict)
    model = report.model = Model(_text(place / _TOKENIZER), table, tensors, config, report)
    words = _whole_words(model.definition)[: options.limit]
    if not words:
        raise report.refusal("its tokenizer has no token that is a whole word")

    def chunks() -> Generator[Chunk]:
        step = rows_per_chunk(model.dimension)
        for start in range(0, len(words), step):
            part = words[start : start + step]
            places = np.arange(len(part)) + start + 1
            yield Chunk([word.encode() for word in part], model.vectors(part), places)

    return report, chunks()


def tokenizer_in(words: Path, encoding: str | None) -> str | None:
    """The text of a word list, if it says how to cut a text as well as what the tokens are."""
    # A pipe can be read only once, and the word list's reader needs it.
    with suppress(ValueError, RecursionError):
        if words.is_file() and (text := _text(words, encoding)).lstrip().startswith("{"):
            content = json.loads(text)
            if isinstance(content.get("model"), dict) and "pre_tokenizer" in content:
                return text
    return None


def read_matrix(
    source: reading.Source, definition: str, options: Options
) -> tuple[Report, Generator[Chunk]]:
    """The rows are the tokens, spelled as they are stored. A limit leaves the table whole."""
    _require_extra()
    report = Report(str(options.words))
    tokens = len(_tokenizer(definition, report).get_vocab())
    whole = replace(options, limit=options.limit and max(options.limit, tokens))
    report, chunks = reading.read(source, whole)
    words: list[bytes] = []
    places = []
    with closing(chunks), TemporaryFile() as file:
        for chunk in chunks:
            words += chunk.words
            places.append(chunk.lines)
            with np.errstate(over="ignore"):  # `Model` refuses what is not finite
                file.write(np.ascontiguousarray(chunk.vectors, np.float32).data)
        if not words:
            raise report.refusal("it holds no vectors")
        file.flush()
        table = np.memmap(file, np.float32, "r").reshape(len(words), -1)
    path = Path(report.source)
    tensors = _tensors(path, ["weights"]) if path.suffix == ".safetensors" and path.exists() else {}
    report.model = Model(definition, table, tensors, {}, report)
    lines, step = np.concatenate(places), rows_per_chunk(table.shape[1])
    stop = min(len(words), options.limit or len(words))
    parts = (slice(start, min(start + step, stop)) for start in range(0, stop, step))
    return report, (Chunk(words[part], table[part], lines[part]) for part in parts)


def _whole_words(definition: str) -> list[str]:
    """The tokens that a word after a space is read as, in plain spelling and the model's order."""
    from tokenizers import decoders

    tokenizer = _tokenizer(definition, Report(_TOKENIZER))
    tokenizer.no_padding()
    tokenizer.no_truncation()
    special = {at for at, token in tokenizer.get_added_tokens_decoder().items() if token.special}
    ending = getattr(tokenizer.model, "end_of_word_suffix", None) or ""
    from_bytes = decoders.ByteLevel()
    before = len(tokenizer.encode("a", add_special_tokens=False))
    words: dict[str, None] = {}
    for token, at in sorted(tokenizer.get_vocab().items(), key=lambda item: item[1]):
        # Many files name no decoder, so each way of marking a word's edge is tried and checked.
        for spelling in (token.replace("▁", " "), from_bytes.decode([token])):
            word = spelling.removesuffix(ending).strip()
            if at in special or not any(map(str.isalnum, word)):
                continue
            ids = tokenizer.encode(f"a {word}", add_special_tokens=False).ids[before:]
            # Chinese and Japanese are written without spaces, so their tokens include none.
            if ids == [at] or (ids[1:] == [at] and east_asian_width(word[0]) == "W"):
                words[word] = None
                break
    return list(words)


def _require_extra() -> None:
    if not static.has_extra():
        raise BuildError(static.NEEDS_EXTRA)


def _tokenizer(definition: str, report: Report) -> Any:
    from tokenizers import Tokenizer

    try:
        return Tokenizer.from_str(definition)
    except Exception as error:  # the library raises nothing narrower
        raise report.refusal(f"the tokenizer cannot be loaded: {error}") from None


def _tensors(path: Path, names: Iterable[str]) -> dict[str, Array]:
    from safetensors import SafetensorError, safe_open

    try:
        with safe_open(path, "numpy") as file:
            return {name: file.get_tensor(name) for name in set(names) & set(file.keys())}
    except (SafetensorError, OSError, TypeError, AttributeError) as error:
        raise Report(str(path)).refusal(
            f"cannot read it ({error}); it must be whole, not a Git LFS pointer, and hold "
            "float32, float16 or int8"
        ) from None


def _text(path: Path, encoding: str | None = None) -> str:
    report = Report(str(path), options=Options(encoding=encoding))
    return opening.content(path, report).decode(errors="replace")


def _json(path: Path, kind: type) -> Any:
    """A file that is not there counts as empty."""
    with suppress(ValueError, RecursionError):
        content = json.loads(_text(path)) if path.exists() else kind()
        if isinstance(content, kind):
            return content
    raise Report(str(path)).refusal("it is not valid JSON of the kind that a model has there")
