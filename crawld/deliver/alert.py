"""`kind: alert`: tells a person of each run that has news, by any service that Apprise knows."""

import hashlib
import logging
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal
from urllib.parse import unquote

import msgspec

from crawld.deliver.answers import TIMEOUT, Trouble
from crawld.deliver.base import Destination, Place
from crawld.model import values as v
from crawld.model.errors import Invalid
from crawld.model.files import Manifest
from crawld.model.hiding import HIDDEN
from crawld.runtime.extras import lack_of

if TYPE_CHECKING:
    from crawld.deliver.access import Access
    from crawld.deliver.message import Unsent

log = logging.getLogger(__name__)

Event = Literal["changes", "failures", "links"]

RUNS_TO_RETRY = 20  # an alert that some of its recipients have refused

_UNKNOWN = "Apprise knows no such URL; see the list of its services"


class Alert(Destination, frozen=True):
    """A step is a run. The memo has what has been told, so that it is told once."""

    events: tuple[Event, ...] = ("changes", "failures", "links")

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.events:
            raise ValueError("events is empty, so nothing would be told; name at least one")
        if lack := lack_of("alert"):
            raise ValueError(lack)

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
        from crawld.deliver.message import Told, Unsent, message_for

        told = msgspec.json.decode(memo or "{}", type=Told)
        message = message_for(run, folder, self.events, told)
        earlier = [each for each in told.unsent if run.run - each.run <= RUNS_TO_RETRY]
        unsent: list[Unsent] = []
        causes = []
        is_any_taken = False
        for service in _recipients_at(url) if message or earlier else ():
            recipient = _hash_of(service)
            due = [each for each in earlier if each.recipient == recipient]
            if message:
                body = message.body(service.body_maxlen - len(message.title) - 2)
                due.append(Unsent(recipient, run.run, message.title, message.kind, body))
            for place, each in enumerate(due):
                if cause := _send(each, service):
                    causes.append(cause)
                    unsent += due[place:]
                    break
                is_any_taken = True
        cause = _without_parts_of(url, "; ".join(causes))
        if message and not is_any_taken:
            raise Trouble(cause)
        if cause:  # to wait for them would hold up all later news for the others
            log.warning("%s: not every recipient of an alert took it: %s", run.job, cause)
        told = msgspec.structs.replace(told.after(run), unsent=unsent)
        return Place(memo=msgspec.json.encode(told).decode(), is_done=True)


def _send(alert: "Unsent", service: Any) -> str | None:
    """Returns the cause of a failure."""
    import apprise

    sender = apprise.Apprise(service)
    result = sender.notify(alert.body, alert.title, alert.kind, "text", timeout=TIMEOUT)
    return None if result else "; ".join(each.message for each in result.logs()) or "no cause given"


def _hash_of(service: Any) -> str:
    """Of its recipient, whose name may be a credential."""
    return hashlib.sha256(ascii(getattr(service, "targets", None)).encode()).hexdigest()[:16]


def _recipients_at(url: str) -> list[Any]:
    """A service for each, since Apprise says only whether all of a URL's have been reached."""
    service = _service_at(url)
    if not service:
        raise Trouble(_UNKNOWN)
    targets = getattr(service, "targets", None)
    if not isinstance(targets, list) or len(targets) < 2:
        return [service]
    services = [_service_at(url) for _ in targets]
    for each, target in zip(services, targets, strict=True):
        each.targets = [target]
    return services


def _service_at(url: str) -> Any:
    import apprise  # slow to load

    its_log = logging.getLogger("apprise")
    its_log.setLevel(logging.WARNING)  # a result's causes are taken from it
    its_log.propagate = False  # its words may quote the URL
    return apprise.Apprise.instantiate(url)


def _without_parts_of(url: str, cause: str) -> str:
    """Any part may be a credential, as a topic is. Mail addresses stay, to say who was refused."""
    authority, _, rest = url.partition("://")[2].replace("?", "/?").partition("/")
    values = [each.rpartition("=")[2] for each in re.split("[/?&,]", rest)]
    parts = {*re.split("[:@]", authority), *(each for each in values if "@" not in unquote(each))}
    for part in sorted({*parts, *map(unquote, parts)}, key=len, reverse=True):
        if len(part) > 3:
            cause = re.sub(rf"(?<![\w@.]){re.escape(part)}(?![\w@])", HIDDEN, cause)
    return cause
