"""Applies an origin's robots.txt."""

from crawld.model.robots import Robots
from crawld.model.work import Verdict


class Rules:
    __slots__ = ("_matcher", "_robots", "delay")

    def __init__(self, robots: Robots) -> None:
        self.delay = robots.delay
        self._robots = Robots(error=robots.error, detail=robots.detail)
        self._matcher = None
        if robots.rules:
            from protego import Protego

            self._matcher = Protego.parse(f"User-agent: *\n{robots.rules}")

    def verdict(self, url: str) -> Verdict | None:
        """None if `url` may be fetched."""
        if error := self._robots.error:
            refused = error in ("address", "delay")
            return Verdict("blocked" if refused else "failed", error, self._robots.detail)
        if self._matcher and not self._matcher.can_fetch(url, "*"):
            return Verdict("blocked", "robots", "robots.txt disallows it")
        return None
