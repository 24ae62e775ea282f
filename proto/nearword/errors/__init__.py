"""The errors that nearword raises on purpose, in process and over the wire alike."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any

Suggestions = Mapping[str, Sequence[str]]

_WORDS_SHOWN = 5
_CHARACTERS_SHOWN = 60


class NearwordError(Exception):
    """The root of every nearword error."""


class UnknownWordError(NearwordError, KeyError):
    """Some inputs are not in the vocabulary. `words` lists every one, as typed."""

    def __init__(
        self,
        words: Iterable[str],
        suggestions: Suggestions | Callable[[], Suggestions] = dict,
        examples: Iterable[str] = (),
    ) -> None:
        self.words = list(words)
        self._suggestions = suggestions
        self.examples = list(examples)
        """A few words of the vocabulary, if they are decorated, as `/c/en/cat` or `cat_NOUN` is."""
        super().__init__(self.words)

    @cached_property
    def suggestions(self) -> dict[str, list[str]]:
        """Close spellings by unknown word. Worked out on first use, so catching is cheap."""
        found = self._suggestions() if callable(self._suggestions) else self._suggestions
        return {word: list(close) for word, close in found.items() if close}

    def __str__(self) -> str:
        parts = []
        for word in self.words[:_WORDS_SHOWN]:
            close = " or ".join(map(quote, self.suggestions.get(word, ())))
            parts.append(f"{quote(word)} (did you mean {close}?)" if close else quote(word))
        if len(self.words) > _WORDS_SHOWN:
            parts.append(f"and {len(self.words) - _WORDS_SHOWN:,} more")
        text = f"unknown word{'s' if len(self.words) > 1 else ''}: {', '.join(parts)}"
        shown = ", ".join(map(quote, self.examples))
        return f"{text}; the words of this index look like {shown}" if shown else text

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.words, self.suggestions, self.examples)


class UnknownIndexError(NearwordError):
    """The server has no index of this `name`. `names` lists those that it has."""

    def __init__(self, name: str, names: Iterable[str]) -> None:
        self.name, self.names = name, list(names)
        super().__init__(self.name, self.names)

    def __str__(self) -> str:
        known = ", ".join(map(quote, self.names))
        return f"no index is named {quote(self.name)}; the server has {known}"


class InvalidQueryError(NearwordError, ValueError):
    """An argument is wrong or past a limit, or the query has no direction."""


class InvalidIndexError(NearwordError):
    """The folder holds no index, a damaged one, or one from a later release."""


class BuildError(NearwordError):
    """An index or a vector file could not be made. What was there before is untouched."""


class InputFileError(BuildError):
    """An input file was refused. The message names the file, the line and the likely cause."""


class ConfigurationError(NearwordError):
    """A server, a client or a command cannot work as it was set up."""


class UnavailableError(NearwordError, ConnectionError):
    """No server could be reached before the deadline."""


class DeadlineExceededError(NearwordError, TimeoutError):
    """The server was reached, but did not answer before the deadline."""


class OverloadedError(NearwordError):
    """The server has too much work in flight and refused the call. Try again later."""


class AuthenticationError(NearwordError):
    """The server wants a token, and got none or the wrong one."""


class ServerError(NearwordError):
    """The server failed. Its log has the cause."""


@contextmanager
def missing_extra(extra: str) -> Iterator[None]:
    """Wrap the imports of an optional library, to name what installs it."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ConfigurationError(
            f"this needs {error.name}, from the extra nearword[{extra}]; "
            f"in nearword's source folder, run: pip install '.[{extra}]'"
        ) from None


def quote(text: str) -> str:
    """Show a user's text in a message: quoted, short, and with control characters escaped."""
    return repr(text if len(text) <= _CHARACTERS_SHOWN else text[:_CHARACTERS_SHOWN] + "…")
