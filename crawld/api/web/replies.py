"""What the routes answer with."""

from typing import Any

import flask
import msgspec


def json_response(data: Any, status: int = 200) -> flask.Response:
    return flask.Response(msgspec.json.encode(data) + b"\n", status, mimetype="application/json")
