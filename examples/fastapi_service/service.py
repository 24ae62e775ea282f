"""A web service that suggests related words. Run: NEARWORD_SERVER=HOST:PORT uvicorn service:app"""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import FastAPI, HTTPException, Request

from nearword.client import AsyncClient
from nearword.errors import (
    DeadlineExceededError,
    InvalidQueryError,
    OverloadedError,
    UnavailableError,
    UnknownWordError,
)


@asynccontextmanager
async def lifespan(app: FastAPI) -> AsyncIterator[dict[str, AsyncClient]]:
    # One client serves every request, because it holds the connections.
    async with AsyncClient(os.environ["NEARWORD_SERVER"], timeout=2) as words:
        yield {"words": words}


app = FastAPI(lifespan=lifespan)


@app.get("/related")
async def related(request: Request, word: str, k: int = 10) -> dict[str, float]:
    """The closest words with their cosines, best first."""
    try:
        ranking = await request.state.words.neighbours(word, k=k)
    except UnknownWordError as error:
        raise HTTPException(404, {"suggestions": error.suggestions.get(word, [])}) from error
    except InvalidQueryError as error:
        raise HTTPException(422, str(error)) from error
    except (UnavailableError, OverloadedError, DeadlineExceededError) as error:
        raise HTTPException(503, "try again later") from error
    return {found.word: found.score for found in ranking}
