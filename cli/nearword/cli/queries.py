"""The commands that ask one question."""

from typing import TYPE_CHECKING, Any

import click

from nearword.cli import expression, options
from nearword.cli.printing import show, show_info, show_ranking, show_score
from nearword.errors import InvalidQueryError, UnknownWordError

if TYPE_CHECKING:
    from nearword.protocols import WordVectors


@click.command()
@options.on_words
@options.as_json
def info(words: "WordVectors", as_json: bool) -> None:
    """Describe an index."""
    show_info(words.info(), as_json)


@click.command()
@click.argument("a")
@click.argument("b")
@options.on_words
@options.as_json
def similarity(words: "WordVectors", a: str, b: str, as_json: bool) -> None:
    """Print the cosine of two words."""
    show_score(words.similarity(a, b), as_json)


@click.command()
@click.argument("word")
@options.on_words
@options.ranking
@options.as_json
def neighbours(words: "WordVectors", as_json: bool, **query: Any) -> None:
    """List the words closest to WORD."""
    show_ranking(words.neighbours(**query), as_json)


@click.command()
@click.argument("a")
@click.argument("b")
@click.argument("c")
@options.on_words
@options.method
@options.ranking
@options.as_json
def analogy(words: "WordVectors", as_json: bool, **query: Any) -> None:
    """Answer "A is to B as C is to ?".

    For example: nearword analogy man king woman --index glove
    """
    show_ranking(words.analogy(**query), as_json)


@click.command()
@click.argument("terms", metavar="EXPRESSION", nargs=-1, required=True)
@options.on_words
@options.ranking
@options.as_json
def solve(words: "WordVectors", terms: tuple[str, ...], as_json: bool, **query: Any) -> None:
    """List the words closest to a sum, such as "king - man + woman".

    Put a space before each + and -, since a hyphen inside a word is part of it. A word may have
    a weight, as in "paris - 0.5*france".
    """
    try:
        show_ranking(words.most_similar(expression.parse(" ".join(terms)), **query), as_json)
    except UnknownWordError as error:
        if any(sign in word for word in error.words for sign in expression.SIGNS):
            raise InvalidQueryError(
                f"{error}; to add or subtract, put spaces around + and -"
            ) from None
        raise


@click.command()
@click.argument("group", metavar="WORD...", nargs=-1, required=True)
@options.on_words
@options.as_json
def odd_one_out(words: "WordVectors", group: tuple[str, ...], as_json: bool) -> None:
    """Print the word least like the others."""
    word = words.odd_one_out(group)
    show({"word": word}, [word], as_json)


@click.command()
@click.argument("a")
@click.argument("b")
@options.on_words
@options.as_json
def rank(words: "WordVectors", a: str, b: str, as_json: bool) -> None:
    """Print B's place among the neighbours of A."""
    place = words.rank(a, b)
    show({"rank": place}, [str(place)], as_json)


@click.command()
@click.argument("first", metavar="A B", nargs=2)
@click.argument("second", metavar="C D", nargs=2)
@options.on_words
@options.as_json
def offset_similarity(words: "WordVectors", as_json: bool, **pairs: tuple[str, str]) -> None:
    """Print the cosine of A - B with C - D."""
    show_score(words.offset_similarity(**pairs), as_json)


@click.command()
@click.argument("first", metavar="WORDS")
@click.argument("second", metavar="OTHERS")
@options.on_words
@options.as_json
def set_similarity(words: "WordVectors", first: str, second: str, as_json: bool) -> None:
    """Print the cosine of two sets, such as "sushi shop" and "japanese restaurant"."""
    show_score(words.set_similarity(first.split(), second.split()), as_json)


COMMANDS = [
    info,
    similarity,
    neighbours,
    analogy,
    solve,
    odd_one_out,
    rank,
    offset_similarity,
    set_similarity,
]
