"""The `explore` method: reads what was typed in the explorer's box, and maps the answer."""

from typing import Any

from nearword.arguments import expression
from nearword.index import Index
from nearword.index.projection import plane
from nearword.server import requests
from nearword.v1 import limits
from nearword.v1 import nearword_pb2 as pb

_MAX_CHARACTERS = 1000
_MAX_K = 200
_OPENING, _CLOSING = "\"'“‘«(¿¡", "\"'”’»).,;:!?…"


def explore(index: Index, request: pb.ExploreRequest) -> dict[str, Any]:
    k, options = requests.k(request), requests.options(request)
    requests.check(len(request.text), _MAX_CHARACTERS, "characters")
    requests.check(k, _MAX_K, "results")
    terms = _terms(index, request.text)
    words, weights = [word for word, _ in terms], [weight for _, weight in terms]
    if not terms:
        reading, ranking = "text", index.search_text(request.text, k, **options)
    elif weights == [1]:
        reading, ranking = "word", index.neighbours(words[0], k, **options)
    else:
        reading, ranking = "sum", index.most_similar(terms, k=k, **options)
    lookups = index.lookup(words) if terms else index.tokens(request.text)
    found = [each.word for each in ranking]

    composed = [each.word for each in lookups if not each.stored and index.contains(each.word)]
    # What a text has besides stored words may be mere pieces of words, so they stay off the map.
    inputs = [each.stored or each.word for each in lookups if each.stored or terms]
    shown = list(dict.fromkeys([*inputs, *found]))
    requests.check(
        len(shown) * index.version_info.dimension, limits.MAX_VECTOR_VALUES, "vector values"
    )
    places = zip(shown, plane(index.vectors(shown, unit=True)) if shown else [], strict=True)
    arrows = []
    if sorted(weights) == [-1, 1, 1] and found:
        a = inputs.pop(weights.index(-1))
        b, c = inputs
        arrows = [{"tail": a, "head": b}, {"tail": c, "head": found[0]}]
    return {
        "words": found,
        "scores": [each.score for each in ranking],
        "reading": reading,
        "lookups": [lookup._asdict() for lookup in lookups],
        "weights": weights if reading == "sum" else [],
        "points": [{"word": word, "x": x, "y": y} for word, (x, y) in places],
        "arrows": arrows,
        "composed": composed,
    }


def _terms(index: Index, text: str) -> list[tuple[str, float]]:
    """The weighted words of a word or a sum. Empty for free text."""
    # A stored word comes first, so that a click on "-5" or "2*3" goes to that word.
    for word in (text, text.strip()):
        if index.stored_spelling(word):
            return [(word, 1.0)]
    if expression.is_sum(text):
        return [(_word(index, term), weight) for term, weight in expression.parse(text)]
    word = _word(index, text.strip())
    return [(word, 1.0)] if len(word.split()) == 1 or index.stored_spelling(word) else []


def _word(index: Index, typed: str) -> str:
    """The word or phrase to ask for: "frog?" is frog, and "ice cream" may be ice_cream."""
    if index.stored_spelling(typed):
        return typed
    bare = typed.lstrip(_OPENING).rstrip(_CLOSING).strip() or typed
    # The tokeniser knows which marks belong to a word, as the last dot does in "u.s.?".
    match index.tokens(typed):
        case [token] if token.stored and bare in token.word:
            return token.stored
    return bare
