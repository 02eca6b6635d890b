"""The routes through which consumers lease results."""

import re
from typing import Annotated, Literal

import flask
import msgspec
from werkzeug.exceptions import Conflict, NotFound

from crawld.api.consumers import Consumers
from crawld.api.web.replies import Error, json_response
from crawld.api.web.routes import Api
from crawld.model.consuming import MAX_BODY, Ask, read_ask
from crawld.model.units import format_time

_Action = Literal["renew", "ack", "release"]
_Text = Annotated[str, msgspec.Meta(min_length=1)]


class Lease(msgspec.Struct, frozen=True):
    """A consumer's hold on some records."""

    id: str
    expires_at: str


class LeasedRecords(Lease, frozen=True):
    """Each record is a line of `pages-*.jsonl`, or of `changes.jsonl`."""

    records: list[msgspec.Raw]


def add_routes(api: Api, consumers: Consumers) -> None:
    @api.route("POST /api/v1/leases", "consumer", {200: LeasedRecords, 204: None}, body=Ask)
    def lease() -> flask.Response:
        """Lease some records that match, if any are free."""
        loan = consumers.lend(read_ask(flask.request.stream.read(MAX_BODY + 1)))
        if not loan:
            return flask.Response(status=204)
        return json_response(LeasedRecords(loan.id, format_time(loan.expires_at), loan.records))

    @api.route("POST /api/v1/leases/{lease}/{action}", "consumer", {200: Lease, 409: Error})
    def settle(lease: _Text, action: _Action) -> flask.Response:
        """Have a lease last longer, say that its records are done with, or give them back."""
        until = consumers.settle(lease, action) if re.fullmatch("[0-9a-f]{32}", lease) else None
        if until is None:
            raise Conflict("the lease has lapsed or ended")
        return json_response(Lease(lease, format_time(until)))

    @api.route("DELETE /api/v1/jobs/{job}/groups/{group}", "consumer", {204: None})
    def delete_group(job: _Text, group: _Text) -> flask.Response:
        """Forget a group of consumers, and its backlog."""
        if (job + group).isprintable() and consumers.delete_group(job, group):
            return flask.Response(status=204)
        raise NotFound("there is no such group")
