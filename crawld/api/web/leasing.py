"""The routes through which consumers lease results. They exist only while a token is set."""

import hmac
import re
from collections.abc import Callable

import flask

from crawld.api.consumers import Consumers
from crawld.api.web.app import json_response
from crawld.model.consuming import MAX_BODY, read_ask
from crawld.model.errors import Invalid
from crawld.model.units import format_time


def routes(consumers: Consumers, token: Callable[[], str | None]) -> flask.Blueprint:
    api = flask.Blueprint("leasing", __name__, url_prefix="/api/v1")

    @api.before_request
    def authorise() -> flask.Response | None:
        if not (expected := token()):
            return json_response({"error": "these routes are off; set api.token_file"}, 404)
        scheme, _, given = flask.request.headers.get("Authorization", "").partition(" ")
        if scheme.lower() == "bearer" and hmac.compare_digest(
            given.strip().encode("latin-1", "replace"), expected.encode()
        ):
            return None
        refusal = json_response({"error": "send Authorization: Bearer TOKEN"}, 401)
        refusal.headers["WWW-Authenticate"] = "Bearer"
        return refusal

    @api.post("/leases")
    def lease() -> flask.Response:
        if not (loan := consumers.lend(read_ask(flask.request.stream.read(MAX_BODY + 1)))):
            return flask.Response(status=204)
        return json_response(loan._asdict() | {"expires_at": format_time(loan.expires_at)})

    @api.post("/leases/<lease>/<any(renew, ack, release):action>")
    def settle(lease: str, action: str) -> flask.Response:
        until = consumers.settle(lease, action) if re.fullmatch("[0-9a-f]{32}", lease) else None
        if until is None:
            return json_response({"error": "the lease has lapsed or ended"}, 409)
        return json_response({"id": lease, "expires_at": format_time(until)})

    @api.delete("/jobs/<job>/groups/<path:group>")
    def delete_group(job: str, group: str) -> flask.Response:
        if (job + group).isprintable() and consumers.delete_group(job, group):
            return flask.Response(status=204)
        return json_response({"error": "there is no such group"}, 404)

    @api.errorhandler(Invalid)
    def bad_request(error: Invalid) -> flask.Response:
        return json_response({"error": str(error)}, 400)

    @api.errorhandler(OSError)
    def unreadable(error: OSError) -> flask.Response:
        return json_response({"error": f"cannot read the output: {error.strerror}"}, 503)

    return api
