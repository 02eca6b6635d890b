"""A destination's HTTP server. No message from here holds its URL, which may have a secret."""

import time

import requests

from crawld.deliver.answers import Trouble
from crawld.model.policy import retry_after
from crawld.model.url import resolve

TIMEOUT = 60.0
NDJSON = "application/x-ndjson"


class Endpoint:
    """Follows no redirect, so that credentials go only where the settings say."""

    def __init__(self, session: requests.Session, url: str) -> None:
        self._session = session
        self._url = url

    def ask(
        self, method: str, path: str = "", body: bytes = b"", content_type: str = "application/json"
    ) -> requests.Response:
        """Raises Trouble if there is no whole answer."""
        request = requests.Request(
            method, self._url + path, {"Content-Type": content_type}, data=body
        )
        try:
            prepared = self._session.prepare_request(request)
            prepared.url = resolve(request.url)  # as written, or a signature in it might break
            return self._session.send(prepared, timeout=TIMEOUT, allow_redirects=False)
        except ValueError:
            raise Trouble("its URL, or a header, is not valid") from None
        except OSError as error:  # as all of requests' own errors are
            raise Trouble(str(error)) from None


def succeeded(response: requests.Response) -> bool:
    return 200 <= response.status_code < 300


def trouble_in(response: requests.Response, detail: str = "") -> Trouble:
    headers = response.headers
    wait = retry_after(headers.get("Retry-After", ""), headers.get("Date"), time.time())
    return Trouble(f"status {response.status_code}" + (f": {detail}" if detail else ""), wait)
