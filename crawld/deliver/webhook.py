"""`kind: http`: posts the feed's lines as they are."""

from collections.abc import Sequence

import msgspec

from crawld.deliver.answers import Refusal, Unacceptable, send_in_halves
from crawld.deliver.endpoint import NDJSON, Endpoint, succeeded, trouble_in
from crawld.model.consuming import Label

# These blame what was sent. Any other status is a matter of the receiver or its settings.
_BAD_CONTENT = (400, 413, 422)


class Webhook:
    """Any 2xx says that the receiver has the whole batch."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint

    def send(self, job: str, lines: Sequence[bytes]) -> list[Refusal]:
        refusals = []

        def refuse(line: bytes, cause: str) -> None:
            refusals.append(Refusal(msgspec.json.decode(line, type=Label).url, cause))

        send_in_halves(lines, self._post, refuse)
        return refusals

    def _post(self, lines: Sequence[bytes]) -> None:
        response = self._endpoint.ask("POST", body=b"".join(lines), content_type=NDJSON)
        if response.status_code in _BAD_CONTENT:
            raise Unacceptable(f"status {response.status_code}")
        if not succeeded(response):
            raise trouble_in(response)
