"""Checks of query arguments, shared so that `Index` and the clients refuse the same things."""

import math
import operator
import re
from collections.abc import Callable, Iterable, Mapping
from numbers import Integral, Real
from typing import (
    TYPE_CHECKING,
    Annotated,
    Any,
    Literal,
    NamedTuple,
    SupportsIndex,
    TypedDict,
    TypeVar,
    get_args,
    get_type_hints,
)

from nearword.errors import InvalidQueryError, quote

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

T = TypeVar("T")

AnalogyMethod = Literal["add", "mul", "direction"]
Word = str | SupportsIndex
"""An integer, of Python or numpy, stands for the word that is its digits."""
Term = Word | tuple[Word, float]

ANALOGY_METHODS: tuple[AnalogyMethod, ...] = get_args(AnalogyMethod)
MAX_WORD_BYTES = 4096
MAX_TEXT_BYTES = 2**20
MAX_SETS = 100
MAX_SET_LINES = 1_000_000
MAX_SET_BYTES = 64 * 2**20
_SET_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,63}")
_MAX_COUNT = 2**31 - 1


def encoded(value: Any, what: str = "a word", limit: int = MAX_WORD_BYTES) -> bytes:
    """The UTF-8 bytes of a word, or a text, that is fit to be one."""
    try:
        data = str.encode(value)
    except TypeError:
        if not _is_integer(value):
            kind = type(value).__name__
            raise InvalidQueryError(f"{what} must be a str or an int, not {kind}") from None
        if int(value).bit_length() > 3 * MAX_WORD_BYTES:  # Python refuses to print far more
            raise InvalidQueryError(f"{what} is an integer with too many digits") from None
        data = b"%d" % value
    except UnicodeEncodeError:
        raise InvalidQueryError(f"{quote(value)} holds a lone surrogate") from None
    if len(data) > limit:
        raise InvalidQueryError(f"{quote(value)} is longer than {limit:,} bytes")
    return data


def _is_integer(value: object) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)


def word(value: Word) -> str:
    data = encoded(value)
    return value if isinstance(value, str) else data.decode()


def text(value: str) -> str:
    if not isinstance(value, str):
        raise InvalidQueryError(f"a text must be a str, not {type(value).__name__}")
    encoded(value, "a text", MAX_TEXT_BYTES)
    return value


def set_name(value: str, what: str) -> str:
    """A set's name is also its file's, so it can hold nothing that makes a path."""
    if not (isinstance(value, str) and _SET_NAME.fullmatch(value)):
        raise InvalidQueryError(
            f"{what} must be up to 64 ASCII letters, digits, dots, hyphens and underscores, "
            "and not start with a dot or hyphen"
        )
    return value


def items(values: Iterable[T], name: str) -> list[T]:
    # A str is iterable too, and would be read letter by letter.
    if isinstance(values, (str, bytes)) or not hasattr(values, "__iter__"):
        raise InvalidQueryError(f"{name} must be a list, not {type(values).__name__}")
    return list(values)


def words(values: Iterable[Word], name: str) -> list[str]:
    return list(map(word, items(values, name)))


def sized(values: Iterable[T], size: int) -> list[T]:
    found = items(values, "a pair or triple")
    if len(found) != size:
        raise InvalidQueryError(f"expected {size} words, got {len(found)}")
    return found


def group(values: Iterable[Word], size: int) -> list[str]:
    """A pair or a triple of words."""
    return list(map(word, sized(values, size)))


def each(values: Iterable[Any], check: Callable[[Any], T]) -> list[T | InvalidQueryError]:
    """Check the items of a batch. One that fails becomes its error."""
    checked: list[T | InvalidQueryError] = []
    for value in items(values, "a batch"):
        try:
            checked.append(check(value))
        except InvalidQueryError as error:
            checked.append(error)
    return checked


def count(value: int, name: str) -> int:
    try:
        whole = operator.index(value)
    except TypeError:
        raise InvalidQueryError(f"{name} must be an int, not {type(value).__name__}") from None
    if whole < 1:
        raise InvalidQueryError(f"{name} must be at least 1, not {whole}")
    return min(whole, _MAX_COUNT)


def number(value: float, name: str) -> float:
    if not isinstance(value, Real) or not math.isfinite(value):
        raise InvalidQueryError(f"{name} must be a finite number")
    return float(value)


def matching(name: str, k: int, min_score: float | None) -> tuple[str, int, float | None]:
    """The arguments that `match` and `match_many` share."""
    least = None if min_score is None else number(min_score, "min_score")
    return set_name(name, "set_name"), count(k, "k"), least


def method(value: str) -> AnalogyMethod:
    if value not in ANALOGY_METHODS:
        raise InvalidQueryError(f"method must be one of {', '.join(ANALOGY_METHODS)}")
    return value


def terms(values: Word | Iterable[Term], name: str) -> tuple[list[Word], list[float]]:
    """Words and their weights, from one word or a list of words and (word, weight) pairs.

    The words themselves are checked when they are looked up or sent.
    """
    given: Any = values
    # In `most_similar("king", 5)` and `most_similar(("king", 2))` the number is hardly a key.
    is_one = isinstance(given, str) or (name == "positive" and _is_integer(given))
    found: list[Any] = [given] if is_one else items(given, name)
    if type(given) is tuple and len(given) == 2 and type(given[0]) is str and _is_integer(given[1]):
        raise InvalidQueryError(f"{name} must be a list, even of one (word, weight)")
    weights = [1.0] * len(found)
    for at, term in enumerate(found):
        if not isinstance(term, str) and not _is_integer(term):
            if not isinstance(term, tuple | list) or len(term) != 2:
                raise InvalidQueryError(f"an item of {name} must be a word or (word, weight)")
            found[at], weights[at] = term[0], number(term[1], "a weight")
    return found, weights


def span(start: int, stop: int | None, size: int) -> range:
    """The rows of a slice of the vocabulary."""
    try:
        return range(size)[start:stop]
    except TypeError:
        raise InvalidQueryError("start and stop must be ints") from None


def vector(values: Iterable[float]) -> "NDArray[np.float32]":
    """A query vector, scaled so that float32 holds it and its square whatever its size."""
    import numpy as np  # not above, since the command line imports this module to show its help

    try:
        array = np.asarray(values if isinstance(values, np.ndarray) else items(values, "vector"))
    except ValueError:
        array = np.empty(())
    if array.ndim != 1 or array.dtype.kind not in "fiub":
        raise InvalidQueryError("the vector must be a flat list of numbers")
    array = array.astype(np.float64)
    largest = np.abs(array).max(initial=0)
    if not math.isfinite(largest):
        raise InvalidQueryError("the vector has no direction: it holds NaN or infinity")
    scaled: NDArray[np.float32] = (array / (largest or 1)).astype(np.float32)
    return scaled


def flag(value: object, _: str) -> bool:
    return bool(value)


class Option(NamedTuple):
    """What there is to know of a ranking option, besides its name and type."""

    check: Callable[[Any, str], Any]
    """From a value and the option's name to the value in its plain form, or an error."""
    meaning: str


class RankingOptions(TypedDict, total=False):
    """The keyword arguments that every ranking takes. None, or False, means not given.

    This is their one definition. The checks, the command line's flags and the wire form (the field
    of the same name in the .proto's `RankingOptions`) all follow from it.
    """

    exact: Annotated[bool, Option(flag, "Score every word.")]
    min_score: Annotated[float | None, Option(number, "Leave out lower scores.")]
    exclude: Annotated[Iterable[Word] | None, Option(words, "Leave out these words, if known.")]
    among: Annotated[Iterable[Word] | None, Option(words, "Rank only these words.")]
    within_first: Annotated[int | None, Option(count, "Rank only the first N words.")]
    among_set: Annotated[str | None, Option(set_name, "Rank only the words of this set.")]
    exclude_set: Annotated[str | None, Option(set_name, "Leave out the words of this set.")]


OPTIONS: dict[str, Option] = {
    name: hint.__metadata__[0]
    for name, hint in get_type_hints(RankingOptions, include_extras=True).items()
}


def options(given: Mapping[str, Any], check_words: bool = True) -> dict[str, Any]:
    """The ranking options that were given, checked.

    Looking a word up checks it too, so a caller that will do that can turn `check_words` off.
    """
    if unknown := given.keys() - OPTIONS.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    checked = {}
    for name, value in given.items():
        if value is not None and value is not False:
            check: Callable[[Any, str], Any] = OPTIONS[name].check
            checked[name] = (items if check is words and not check_words else check)(value, name)
    return checked
