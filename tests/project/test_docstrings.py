"""Runs the examples in the docstrings of the public API."""

import doctest
import inspect

import pytest

from nearword import index_builder, testing
from nearword.index import Index

METHODS = [getattr(Index, name) for name in dir(Index) if name[0] != "_"]
FUNCTIONS = [getattr(index_builder, name) for name in index_builder.__all__] + [testing.serve]


@pytest.mark.parametrize("documented", METHODS + FUNCTIONS, ids=lambda each: each.__name__)
def test_has_an_example_that_holds(documented, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = inspect.getdoc(documented)
    assert ">>>" in text
    if documented in METHODS:  # the class's example makes the index that they use
        text = f"{inspect.getdoc(Index)}\n\n{text}"
    names = dict(vars(inspect.getmodule(Index if documented in METHODS else documented)))
    test = doctest.DocTestParser().get_doctest(text, names, documented.__name__, None, 0)
    assert doctest.DocTestRunner(verbose=False).run(test).failed == 0
