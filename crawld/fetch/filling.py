"""Reads secrets, and fills them in where a job or the settings name them."""

import base64
import os
import re
from collections.abc import Mapping
from urllib.parse import quote

from crawld.model.errors import Invalid
from crawld.model.fetch_keys import Auth
from crawld.model.settings import Secret
from crawld.model.values import MAX_TEXT, SECRET


class Filler:
    """Each method raises Invalid if a secret cannot be read."""

    def __init__(self, secrets: Mapping[str, Secret]) -> None:
        self.values: set[str] = set()  # that it has filled in
        self._secrets = secrets

    def text(self, template: str) -> str:
        return SECRET.sub(lambda match: self._value_of(match[1]), template)

    def url(self, template: str, safe: str) -> str:
        return SECRET.sub(lambda match: quote(self.text(match[0]), safe=safe), template)

    def headers(self, templates: Mapping[str, str], auth: Auth | None) -> dict[str, str]:
        headers = {name: self.text(template) for name, template in templates.items()}
        if auth:
            headers["Authorization"] = self._authorization(auth)
        return headers

    def _value_of(self, name: str) -> str:
        value = read_secret(name, self._secrets[name])
        self.values.add(value)
        return value

    def _authorization(self, auth: Auth) -> str:
        if auth.bearer is not None:
            return f"Bearer {self.text(auth.bearer)}"
        login = f"{self.text(auth.user or '')}:{self.text(auth.password or '')}"
        return f"Basic {base64.b64encode(login.encode(errors='surrogateescape')).decode()}"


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


def as_header_value(value: str) -> str:
    """UTF-8, a character for each byte, as header values are held."""
    return value.encode(errors="surrogateescape").decode("latin-1")
