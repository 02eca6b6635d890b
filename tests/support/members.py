"""A site that has its pages behind a form."""

import secrets
from urllib.parse import parse_qsl

from tests.support.site import Reply, page, redirect

PASSWORD = "hunter2 &é"
FORM = """<title>Sign in</title><form action=/search><input name=q></form>
<form method=post action="{action}"><input type=hidden name=token value={token}>
<input name=user><input type=password name=password><button name=go value=1>Go</button></form>"""


class Members:
    """`/` links to `pages` others. A session ends after it has served `lasts` of them."""

    def __init__(self, site, pages=10, lasts=None):
        self.site = site
        self.lasts = lasts
        self.action = "/login"
        self.password = PASSWORD
        self.turning_away = lambda hit: redirect(f"/login?next={hit.path}")
        self.pages = {f"/{n}": page(text=f"Page {n}") for n in range(pages)}
        self.pages["/"] = page(*self.pages, text="Home")
        self.sessions = {}  # what each has served
        self._token = secrets.token_hex()
        site["/robots.txt"] = "User-agent: *\nDisallow: /login"
        site["/welcome"] = "Welcome"
        site.default = self._answer

    @property
    def tries(self):
        return sum(hit.method == "POST" for hit in self.site.log)

    def login(self, **keys):
        fields = {"user": "crawler", "password": PASSWORD}
        return {"url": self.site.url("/login"), "fields": fields, **keys}

    def refusing(self, hit):
        form = FORM.format(action=self.action, token=self._token)
        return Reply(body=form, headers={"Set-Cookie": f"csrf={self._token}; Path=/"})

    def _answer(self, hit):
        cookies = dict(parse_qsl(hit.headers.get("cookie", "").replace("; ", "&")))
        if hit.path.startswith("/login"):
            return (
                self._log_in(hit, cookies) if hit.method == "POST" else Members.refusing(self, hit)
            )
        session = cookies.get("session")
        if session not in self.sessions or self.sessions[session] == self.lasts:
            return self.turning_away(hit)
        self.sessions[session] += 1
        return self.pages.get(hit.path, Reply(404))

    def _log_in(self, hit, cookies):
        wanted = {"token": cookies.get("csrf"), "user": "crawler", "password": self.password}
        if dict(parse_qsl(hit.body.decode())) != wanted | {"go": "1"}:
            return self.refusing(hit)
        session = secrets.token_hex()
        self.sessions[session] = 0
        return redirect("/welcome", Set_Cookie=f"session={session}; Path=/; HttpOnly")
