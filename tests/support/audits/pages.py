"""The pages of a site under trial. All that one says follows from its version's number."""

import collections
import json
import re
import time
from typing import NamedTuple

from tests.support.rendering import script
from tests.support.site import Reply, Site, redirect

MARK = re.compile(r"mark\d+")
SCRIPT = script("app.innerHTML = content.innerHTML; content.remove()")
ITEMS = {"offers": {"each": "data", "fields": {"name": "@title", "price": "@value"}}}


class Answer(NamedTuple):
    """What a URL is at one moment. No two pages of a site ever have the same `version`."""

    status: int
    version: int | None = None  # of a page
    links: tuple[str, ...] = ()
    redirect: str | None = None
    has_etag: bool = False
    scripted_links: tuple[str, ...] = ()  # only the plug-in finds these

    @property
    def text(self):
        if self.version is None:
            return None
        words = f"word{self.version} " * 100
        return f"The word of this page is mark{self.version} and then {words}and here it ends."

    @property
    def fields(self):
        return {"version": self.version}

    @property
    def items(self):
        """By kind. Selectors find the `offers`, and the plug-in the `stock`."""
        version = self.version
        return {
            "offers": [
                {"name": f"Offer {version}", "price": f"{n}.50"} for n in range(version % 4)
            ],
            "stock": [{"article": version, "shelf": n} for n in range(version % 3)],
        }

    @property
    def leads_to(self):
        return {*self.links, *self.scripted_links, *filter(None, [self.redirect])}

    def reply(self, hit, is_shell=False):
        """A shell has its text and links only once `/app.js` has run."""
        if self.redirect:
            return redirect(self.redirect, self.status, Set_Cookie=f"last={hit.connection}")
        if self.version is None:
            return Reply(self.status)
        headers = {"ETag": f'"{self.version}"'} if self.has_etag else {}
        if headers and hit.headers.get("if-none-match") == headers["ETag"]:
            return Reply(304, headers=headers, delay=0.02)
        body = self._markup()
        if is_shell:
            body = f"<div id=app></div><template id=content>{body}</template>"
            body += "<script src=/app.js></script>"
        return Reply(body=f"<title>{hit.path}</title>{body}", headers=headers, delay=0.02)

    def _markup(self):
        menu = "".join(f'<a href="{link}">go</a>' for link in self.links)
        offer = '<data title="{name}" value="{price}"></data>'
        offers = "".join(map(offer.format_map, self.items["offers"]))
        state = {"fields": self.fields, "stock": self.items["stock"], "next": self.scripted_links}
        return f"<nav>{menu}</nav><p>{self.text}</p>{offers}<!-- state {json.dumps(state)} -->"


NOT_FOUND = Answer(404)


def unlogged_site(host):
    site = Site(host)
    site.log = collections.deque(maxlen=0)
    return site


def pages_among(answers):
    return {url: answer for url, answer in answers.items() if answer.version is not None}


def stands_for(record, answer):
    if (record["status"], record["redirect"]) != (answer.status, answer.redirect):
        return False
    return not answer.text or (record["text"], record["fields"]) == (answer.text, answer.fields)


def atom_feed(changes):
    """Each change is a URL and a time."""
    entries = "".join(
        f'<entry><link href="{url}"/><updated>{_written(at)}</updated></entry>'
        for url, at in changes
    )
    body = f'<feed xmlns="http://www.w3.org/2005/Atom">{entries}</feed>'
    return Reply(body=body, headers={"Content-Type": "application/atom+xml"})


def _written(at):
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(at))
