"""How one run presents itself: its headers, credentials and proxy, with secrets filled in."""

import base64
import os
import re
from urllib.parse import quote

from crawld.fetch.decoding import ACCEPT_ENCODING
from crawld.model import robots, sitemaps
from crawld.model.errors import Invalid
from crawld.model.http import Request
from crawld.model.job import Auth, Job
from crawld.model.secrets import secret_problems
from crawld.model.settings import Secret, Settings
from crawld.model.url import authority_of, origin_of
from crawld.model.values import MAX_TEXT, SECRET
from crawld.model.work import Kind, Task

ENOUGH_TO_CHECK = 64 * 1024  # of a body that nobody will read
ACCEPT = "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8"


class Profile:
    """Makes a job's requests. Credentials go to its seeds' origins, and nowhere else."""

    def __init__(self, job: Job, settings: Settings) -> None:
        """Raises Invalid if a secret is missing, unreadable or not bound to the job's hosts."""
        for key, cause in secret_problems(job, settings):
            raise Invalid(f"{key}: {cause}")
        fetch = job.fetch
        self._fetch = fetch
        self._secrets = settings.secrets
        self._proxy = fetch.proxy and self._fill_url(fetch.proxy, safe=":")
        self.notify_url = job.notify and self._fill_url(job.notify, safe="/")
        self.user_agent = _as_bytes(fetch.user_agent)
        public = {
            "User-Agent": fetch.user_agent,
            "Accept": ACCEPT,
            "Accept-Encoding": ACCEPT_ENCODING,
        }
        private = public | {name: self._fill(value) for name, value in fetch.headers.items()}
        if fetch.auth:
            private["Authorization"] = self._authorization(fetch.auth)
        self._public = _wire_form(public)
        self._private = _wire_form(private)
        self._origins = {origin_of(seed) for seed in job.seeds} if fetch.credentials() else set()

    def request(self, task: Task) -> Request:
        """The request for a row, still without cookies."""
        url = task.url
        kind = task.kind
        headers = self._private if origin_of(url) in self._origins else self._public
        max_size = self._fetch.max_size
        if kind is Kind.ROBOTS:
            max_size = robots.MAX_SIZE
        elif kind is Kind.SITEMAP:
            max_size = sitemaps.MAX_SIZE
        elif kind is Kind.CHECK and not task.is_css:
            max_size = ENOUGH_TO_CHECK
        elif task.past and task.past.known:
            headers += task.past.known.validators
        if headers[0][0].lower() != "host":
            headers = (("Host", authority_of(url)), *headers)
        return Request(
            url=url,
            headers=headers,
            timeout=self._fetch.timeout,
            max_size=max_size,
            proxy=self._proxy,
            method=task.method,
            verify_tls=self._fetch.verify_tls,
        )

    def _authorization(self, auth: Auth) -> str:
        if auth.bearer is not None:
            return f"Bearer {self._fill(auth.bearer)}"
        login = f"{self._fill(auth.user or '')}:{self._fill(auth.password or '')}"
        return f"Basic {base64.b64encode(login.encode(errors='surrogateescape')).decode()}"

    def _fill(self, template: str) -> str:
        return SECRET.sub(lambda match: read_secret(match[1], self._secrets[match[1]]), template)

    def _fill_url(self, template: str, safe: str) -> str:
        return SECRET.sub(lambda match: quote(self._fill(match[0]), safe=safe), template)


def read_secret(name: str, secret: Secret) -> str:
    if secret.file:
        try:
            with open(secret.file, encoding="utf-8-sig") as file:
                value = file.read(MAX_TEXT + 1).strip()
        except (OSError, UnicodeError) as error:
            cause = getattr(error, "strerror", "not UTF-8 text")
            raise Invalid(f'secret "{name}": cannot read {secret.file}: {cause}') from None
    else:
        value = os.environ.get(secret.env or "", "").strip()
    if not value:
        raise Invalid(f'secret "{name}": {secret.file or f"${secret.env}"} is empty or not set')
    if len(value) > MAX_TEXT or re.search(r"[\x00-\x1f\x7f]", value):
        raise Invalid(f'secret "{name}": must be one line of at most {MAX_TEXT:,} characters')
    return value


def _wire_form(headers: dict[str, str]) -> tuple[tuple[str, str], ...]:
    """The last of each name, with any Host first."""
    last = {name.lower(): (name, _as_bytes(value)) for name, value in headers.items()}
    return tuple(sorted(last.values(), key=lambda header: header[0].lower() != "host"))


def _as_bytes(value: str) -> str:
    """UTF-8, a character for each byte, as header values are held."""
    return value.encode(errors="surrogateescape").decode("latin-1")
