"""The bearer token that some routes ask for."""

import hmac


class Token:
    """A reload may replace its value. Without one, its routes are off."""

    def __init__(self, value: str | None) -> None:
        self.value = value

    def admits(self, authorization: str) -> bool:
        """`authorization` is the request's header."""
        scheme, _, given = authorization.partition(" ")
        if not self.value or scheme.lower() != "bearer":
            return False
        return hmac.compare_digest(given.strip().encode("latin-1", "replace"), self.value.encode())
