"""The bearer tokens that some routes ask for."""

import hashlib
import hmac
from typing import Literal

from crawld.fetch.filling import read_secret
from crawld.model.errors import Invalid
from crawld.model.settings import Api, Secret

Role = Literal["consumer", "admin"]

KEYS: dict[Role, str] = {"consumer": "api.token_file", "admin": "api.admin_token_file"}


class Tokens:
    """Each opens its own routes and no others. Without one, its routes are off."""

    def __init__(self, settings: Api) -> None:
        """Raises Invalid."""
        paths = {"consumer": settings.token_file, "admin": settings.admin_token_file}
        self._digests: dict[Role, bytes] = {}
        for role, key in KEYS.items():
            if paths[role]:
                token = read_secret(key, Secret(file=paths[role], hosts=("*",)))
                self._digests[role] = hashlib.sha256(token.encode()).digest()
        if len(set(self._digests.values())) < len(self._digests):
            raise Invalid("api.admin_token_file: it has the consumers' token; give it its own")

    def replace_with(self, other: "Tokens") -> None:
        self._digests = other._digests

    def has(self, role: Role) -> bool:
        return role in self._digests

    def admits(self, role: Role, authorization: str) -> bool:
        """`authorization` is the request's header. Comparing digests hides even the length."""
        scheme, _, given = authorization.partition(" ")
        if role not in self._digests or scheme.lower() != "bearer":
            return False
        digest = hashlib.sha256(given.strip().encode("latin-1", "replace")).digest()
        return hmac.compare_digest(digest, self._digests[role])
