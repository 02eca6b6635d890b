"""What the routes answer with."""

from collections.abc import Sequence
from typing import Any, Literal
from urllib.parse import urlencode

import flask
import msgspec


class Problem(msgspec.Struct, frozen=True):
    """One thing that is wrong in a job. `key` is empty where it concerns the whole."""

    line: int
    key: str
    cause: str


class Error(msgspec.Struct, frozen=True, omit_defaults=True):
    """Why a request was refused. Only a bad job has `problems`."""

    error: str
    problems: list[Problem] = []


class Health(msgspec.Struct, frozen=True):
    """This node's problems, each under its topic."""

    status: Literal["ok", "unhealthy"]
    problems: dict[str, str]


class Download:
    """Stands for the bytes of a file, where a route's answers are declared."""


def json_response(data: Any, status: int = 200) -> flask.Response:
    response = flask.Response(
        msgspec.json.encode(data) + b"\n", status, mimetype="application/json"
    )
    response.headers["X-Content-Type-Options"] = "nosniff"
    return response


def page_of(items: Sequence[Any], next_query: dict[str, object] | None) -> flask.Response:
    """A part of a list. Its `Link` header leads to the next, if there is one."""
    response = json_response(items)
    if next_query:
        response.headers["Link"] = f'<?{urlencode(next_query)}>; rel="next"'
    return response
