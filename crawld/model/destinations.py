"""What the settings say of any destination. Each kind in `crawld.deliver` adds its own keys."""

import hashlib
from typing import Any
from urllib.parse import urlsplit

import msgspec

from crawld.model import values as v
from crawld.model.hiding import HIDDEN, hide_credentials
from crawld.model.keys import Section


class DestinationSettings(Section, frozen=True):
    """Where the runs of the jobs that name it are delivered."""

    kind: str = ""
    url: v.Template = ""

    def __post_init__(self) -> None:
        if not self.url:
            raise ValueError("give its url")

    @property
    def reads_feed(self) -> bool:
        """Otherwise it takes each run's files."""
        return False

    @property
    def tells_news(self) -> bool:
        """It is a person, who has no use for the runs from before a job named it."""
        return False

    def check(self) -> None:
        """What is too slow to check at each reading of the settings. Raises Invalid."""

    @property
    def host(self) -> str:
        """That which sees its credentials."""
        return (urlsplit(self.server or self.url).hostname or "").rstrip(".")

    @property
    def server(self) -> str | None:
        """Its server, if the URL does not say."""
        return None

    @property
    def shown_url(self) -> str:
        """Without what may be a credential."""
        return f"{self.url.partition(':')[0]}://{HIDDEN}"

    @property
    def target(self) -> str:
        """Stands for the place. A destination that is moved elsewhere has nothing there yet."""
        place = f"{self.kind} {self.url.rstrip('/')} {self.server}"
        return hashlib.sha256(place.encode()).hexdigest()[:16]

    def templates(self) -> dict[str, str]:
        """The values that may name secrets, by their keys."""
        found: dict[str, object] = {}
        for key, value in msgspec.to_builtins(self).items():
            is_nested = isinstance(value, dict)
            found |= {f"{key}.{name}": value[name] for name in value} if is_nested else {key: value}
        return {key: text for key, text in found.items() if isinstance(text, str)}

    def shown(self) -> dict[str, Any]:
        """As plain data, with credentials hidden."""
        data: dict[str, Any] = msgspec.to_builtins(self)
        hide_credentials(data)
        return data | {"url": self.shown_url}
