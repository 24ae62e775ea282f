"""The commands that ask one question."""

from typing import TYPE_CHECKING, Any

import click

from nearword.arguments import expression
from nearword.cli import options
from nearword.cli.printing import show, show_info, show_lookups, show_ranking, show_score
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
@options.filters
@options.as_json
def rank(words: "WordVectors", a: str, b: str, as_json: bool, **filters: Any) -> None:
    """Print B's place among the neighbours of A."""
    place = words.rank(a, b, **filters)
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


@click.command()
@click.argument("given", metavar="WORD...", nargs=-1, required=True)
@options.on_words
@options.as_json
def lookup(words: "WordVectors", given: tuple[str, ...], as_json: bool) -> None:
    """Show which stored word each WORD finds."""
    show_lookups(words.lookup(given), as_json)


@click.command()
@click.argument("text")
@options.on_words
@options.as_json
def tokens(words: "WordVectors", text: str, as_json: bool) -> None:
    """Show how TEXT is read."""
    show_lookups(words.tokens(text), as_json)


@click.command()
@click.argument("texts", metavar="TEXT...", nargs=-1, required=True)
@options.on_words
@options.as_json
def embed(words: "WordVectors", texts: tuple[str, ...], as_json: bool) -> None:
    """Print one unit vector for each TEXT."""
    vectors = words.embed(texts)
    show(vectors.tolist(), (" ".join(map(str, vector)) for vector in vectors), as_json)


@click.command()
@click.argument("a")
@click.argument("b")
@options.on_words
@options.as_json
def text_similarity(words: "WordVectors", a: str, b: str, as_json: bool) -> None:
    """Print the cosine of two texts."""
    show_score(words.text_similarity(a, b), as_json)


@click.command()
@click.argument("text")
@options.on_words
@options.ranking
@options.as_json
def search_text(words: "WordVectors", as_json: bool, **query: Any) -> None:
    """List the words closest to TEXT."""
    show_ranking(words.search_text(**query), as_json)


@click.command()
@click.argument("text")
@click.argument("set_name", metavar="SET")
@options.on_words
@click.option("-k", type=options.COUNT, default=10, metavar="N", help="How many results.")
@options.as_json
def match(words: "WordVectors", as_json: bool, **query: Any) -> None:
    """List the lines of the word set SET that are most like TEXT."""
    show_ranking(words.match(**query), as_json)


COMMANDS = [
    lookup,
    tokens,
    embed,
    text_similarity,
    search_text,
    match,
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
