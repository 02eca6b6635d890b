"""`kind: alert`: tells a person of each run that has news, by any service that Apprise knows."""

import importlib.util
import logging
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import msgspec

from crawld.deliver.answers import TIMEOUT, Trouble
from crawld.deliver.base import Destination, Place
from crawld.model import values as v
from crawld.model.errors import Invalid
from crawld.model.files import Manifest

if TYPE_CHECKING:
    from crawld.deliver.access import Access

Event = Literal["changes", "failures", "links"]

_UNKNOWN = "Apprise knows no such URL; see the list of its services"


class Alert(Destination, frozen=True):
    """A step is a run. The memo has what has been told, so that it is told once."""

    events: tuple[Event, ...] = ("changes", "failures", "links")

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.events:
            raise ValueError("events is empty, so nothing would be told; name at least one")
        if not importlib.util.find_spec("apprise"):
            raise ValueError(
                "alert needs Apprise; install the extra, as by pip install 'crawld[alert]'"
            )

    @property
    def tells_news(self) -> bool:
        return True

    @property
    def host(self) -> str:
        """None is known where a secret stands in its place, as a chat service's token does."""
        authority = self.url.partition("://")[2].partition("/")[0].partition("?")[0]
        return "" if "$" in authority.rpartition("@")[2] else super().host

    def check(self) -> None:
        if not v.SECRET.search(self.url) and not _service_at(self.url):
            raise Invalid(_UNKNOWN)

    def send_run(self, access: "Access", run: Manifest, folder: Path, place: Place) -> Place:
        secrets = access.secrets
        url = (
            secrets.text(self.url) if v.SECRET.fullmatch(self.url) else secrets.url(self.url, "/:")
        )
        return access.thread.call(self._tell, url, run, folder, place.memo)

    def _tell(self, url: str, run: Manifest, folder: Path, memo: str | None) -> Place:
        from crawld.deliver.message import Told, message_for

        told = msgspec.json.decode(memo or "{}", type=Told)
        message = message_for(run, folder, self.events, told)
        if message:
            service = _service_at(url)
            if not service:
                raise Trouble(_UNKNOWN)
            body = message.body(service[0].body_maxlen - len(message.title) - 2)
            result = service.notify(body, message.title, message.kind, "text", timeout=TIMEOUT)
            if not result:
                raise Trouble(
                    "; ".join(each.message for each in result.logs()) or "it gave no cause"
                )
        return Place(memo=msgspec.json.encode(told.after(run)).decode(), is_done=True)


def _service_at(url: str) -> Any:
    import apprise  # slow to load

    log = logging.getLogger("apprise")
    log.setLevel(logging.WARNING)  # a result's causes are taken from it
    log.propagate = False  # its words may quote the URL
    services = apprise.Apprise()
    service = services.instantiate(url)
    return services if service and services.add(service) else None
