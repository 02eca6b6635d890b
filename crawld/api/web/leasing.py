"""The routes through which consumers lease results. They exist only while a token is set."""

import re

import flask

from crawld.api.consumers import Consumers
from crawld.api.token import Token
from crawld.api.web.replies import json_response
from crawld.model.consuming import MAX_BODY, read_ask
from crawld.model.errors import Invalid
from crawld.model.units import format_time


def routes(consumers: Consumers, token: Token) -> flask.Blueprint:
    api = flask.Blueprint("leasing", __name__, url_prefix="/api/v1")

    @api.before_request
    def authorise() -> flask.Response | None:
        if not token.value:
            return json_response({"error": "these routes are off; set api.token_file"}, 404)
        if token.admits(flask.request.headers.get("Authorization", "")):
            return None
        refusal = json_response({"error": "send Authorization: Bearer TOKEN"}, 401)
        refusal.headers["WWW-Authenticate"] = "Bearer"
        return refusal

    @api.post("/leases")
    def lease() -> flask.Response:
        body = flask.request.stream.read(MAX_BODY + 1)
        loan = consumers.lend(read_ask(body))
        if not loan:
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
