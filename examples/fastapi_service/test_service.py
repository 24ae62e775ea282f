"""Tests the service against a real nearword server with three words."""

import pytest
from fastapi.testclient import TestClient
from service import app

from nearword import testing


@pytest.fixture(scope="module")
def address():
    with testing.serve({"kitten": [1, 0], "puppy": [4, 3], "tractor": [0, 1]}) as address:
        yield address


@pytest.fixture
def web(address, monkeypatch):
    monkeypatch.setenv("NEARWORD_SERVER", address)
    with TestClient(app) as web:
        yield web


def test_gives_the_closest_words(web):
    assert web.get("/related?word=kitten&k=1").json() == {"puppy": pytest.approx(0.8)}


def test_suggests_a_spelling_for_an_unknown_word(web):
    response = web.get("/related?word=kiten")
    assert response.status_code == 404
    assert response.json() == {"detail": {"suggestions": ["kitten"]}}


def test_refuses_a_bad_count(web):
    assert web.get("/related?word=kitten&k=0").status_code == 422
