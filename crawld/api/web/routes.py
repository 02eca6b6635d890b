"""How a JSON route is declared. Its checks and its part of the OpenAPI document follow from that.

A handler's annotations give the types of its path's parts, and of its `query`. Its docstring is its
summary.
"""

import re
from collections.abc import Callable, Mapping
from typing import Annotated, Any, NamedTuple, TypeVar, get_type_hints

import flask
import msgspec
from werkzeug.datastructures import WWWAuthenticate
from werkzeug.exceptions import (
    BadRequest,
    ClientDisconnected,
    NotFound,
    RequestEntityTooLarge,
    Unauthorized,
)

from crawld.api.token import KEYS, Role, Tokens
from crawld.api.web.replies import Error, Problem, json_response
from crawld.config.binder import BadFile
from crawld.model import errors
from crawld.model.status import no_such_job
from crawld.model.values import MAX_NAME, parse_name

T = TypeVar("T")
Handler = Callable[..., flask.Response]
Answers = Mapping[int, Any]  # each status's type; None for no body

JobName = Annotated[str, msgspec.Meta(min_length=1, max_length=MAX_NAME, description="A job.")]
RunNumber = Annotated[int, msgspec.Meta(ge=1, le=999_999_999)]


class Query(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The parameters after the `?`."""


class Route(NamedTuple):
    """One method on one path."""

    method: str
    path: str  # like /jobs/{job}
    role: Role | None  # whose token it needs
    handler: Handler
    answers: Answers
    body: Any  # its type, if it takes one

    @property
    def types(self) -> dict[str, Any]:
        hints = get_type_hints(self.handler, include_extras=True)
        return {name: hint for name, hint in hints.items() if name != "return"}


class Api:
    """Adds routes to an application, and keeps the list of them."""

    def __init__(self, app: flask.Flask, tokens: Tokens) -> None:
        self.routes: list[Route] = []
        self._app = app
        self._tokens = tokens

    def route(
        self, request: str, role: Role | None, answers: Answers, body: Any = None
    ) -> Callable[[Handler], Handler]:
        """`request` is like `GET /jobs/{job}`. A part named `group` may have slashes."""

        def declare(handler: Handler) -> Handler:
            method, path = request.split()
            route = Route(method, path, role, handler, answers, body)
            self.routes.append(route)
            types = route.types
            rule = re.sub(r"{(\w+)}", r"<\1>", path).replace("<group>", "<path:group>")
            self._app.add_url_rule(
                rule,
                endpoint=handler.__name__,
                view_func=lambda **parts: self._answer(route, types, parts),
                methods=[method],
            )
            return handler

        return declare

    def needs_token(self, endpoint: str | None) -> bool:
        return any(route.role and route.handler.__name__ == endpoint for route in self.routes)

    def _answer(self, route: Route, types: dict[str, Any], parts: dict[str, Any]) -> flask.Response:
        if route.role:
            self._authorise(route.role)
        try:
            arguments = {name: _part(name, text, types[name]) for name, text in parts.items()}
            if "query" in types:
                arguments["query"] = _query(types["query"])
            return route.handler(**arguments)
        except BadFile as bad:
            problems = [Problem(each.line, each.key, each.cause) for each in bad.problems]
            return json_response(Error(str(bad), problems), 400)
        except errors.Invalid as error:
            is_missing = isinstance(error, errors.NotFound) and "job" in parts
            return json_response(Error(str(error)), 404 if is_missing else 400)

    def _authorise(self, role: Role) -> None:
        if not self._tokens.has(role):
            raise NotFound(f"these routes are off; set {KEYS[role]}")
        if not self._tokens.admits(role, flask.request.headers.get("Authorization", "")):
            challenge = WWWAuthenticate("bearer")
            raise Unauthorized("send Authorization: Bearer TOKEN", www_authenticate=challenge)


def read_body(most: int) -> bytes:
    """Raises an HTTP error if it is longer than `most` bytes, or does not arrive whole."""
    too_long = RequestEntityTooLarge(f"the body is longer than {most:,} bytes")
    if (flask.request.content_length or 0) > most:
        raise too_long
    try:
        body: bytes = flask.request.stream.read(most + 1)
    except (OSError, ClientDisconnected):
        raise BadRequest("the body did not arrive whole") from None
    if len(body) > most:
        raise too_long
    return body


def read_json(kind: type[T], most: int, fix: str) -> T:
    """No body counts as `{}`. Raises Invalid."""
    try:
        return msgspec.json.decode(read_body(most).strip() or b"{}", type=kind)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise errors.Invalid(f"the body: {error}; {fix}") from None


def job_named(text: str) -> str:
    """Raises NotFound for a name that no job can have, so that none leads out of a folder."""
    try:
        return parse_name(text)
    except ValueError:
        raise no_such_job(text) from None


def _part(name: str, text: str, kind: Any) -> Any:
    if kind is JobName:
        return job_named(text)
    try:
        return msgspec.convert(text, kind, strict=False)
    except msgspec.ValidationError as error:
        raise NotFound(f"{name}: {error}") from None


def _query(kind: Any) -> Any:
    given = flask.request.args
    if any(len(values) > 1 for values in given.listvalues()):
        raise BadRequest("a parameter is given twice")
    try:
        return msgspec.convert(given.to_dict(), kind, strict=False)
    except msgspec.ValidationError as error:
        raise BadRequest(f"the query: {error}") from None
