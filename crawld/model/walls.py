"""Knows the walls that stand before a page: bot challenges, and the URLs that sign in or out.

A sign is one that only the wall's own answer has. Those that a vendor adds to every page that it
lets through, such as `cf-ray` or `x-datadome`, say nothing.
"""

import re
from collections.abc import Mapping
from typing import NamedTuple

from crawld.runtime.regex import regex

MAX_CHALLENGE = 64_000  # bytes of a body that are searched

_SIGN_IN_PATH = regex(
    r"/(?:wp-|user-?)?(?:log[-_]?[io]n|sign[-_]?[io]n|sso)(?:\.\w+|/)?\Z|/sessions?/new\Z", re.I
)
_SINGLE_SIGN_ON = regex(r"[?&](?:SAMLRequest|response_type)=")
_LOG_OUT = regex(
    r"(?:[/?&=]|:user)(?:do_?|user-?)?(?:log|sign)[-_]?o(?:ut|ff)(?:\.\w+)?(?:[/?&=;]|\Z)", re.I
)


class _BodySign(NamedTuple):
    vendor: str
    markup: bytes
    statuses: tuple[int, ...] = ()  # any, if there are none


# A vendor, a header, and a part of its value.
_HEADER_SIGNS = (
    ("Cloudflare", "cf-mitigated", "challenge"),
    ("AWS WAF", "x-amzn-waf-action", "challenge"),
    ("AWS WAF", "x-amzn-waf-action", "captcha"),
    ("Anubis", "set-cookie", "anubis-cookie-verification"),
    ("DataDome", "x-dd-b", ""),
    ("SiteGround", "sg-captcha", "challenge"),
    ("Vercel", "x-vercel-mitigated", "challenge"),
)
_REFUSALS = (401, 403, 405, 428, 429, 503)
# Each is markup that prose about it would have escaped, or else needs a status of refusal.
_BODY_SIGNS = (
    _BodySign("Cloudflare", b"_cf_chl_opt", _REFUSALS),
    _BodySign("Cloudflare", b'id="cf-error-details"', (403,)),
    _BodySign("AWS WAF", b"window.gokuProps", (202, *_REFUSALS)),
    _BodySign("Anubis", b'<script id="anubis_challenge"'),
    _BodySign("Anubis", b'<script id="anubis_version"'),
    _BodySign("Akamai", b'<div id="sec-if-cpt-container"'),
    _BodySign("Akamai", b'<iframe id="sec-cpt-if"'),
    _BodySign("Akamai", b"/_sec/cp_challenge/", _REFUSALS),
    _BodySign("Akamai", b"errors&#46;edgesuite&#46;net", (403,)),
    _BodySign("Akamai", b"errors.edgesuite.net", (403,)),
    _BodySign("DataDome", b".captcha-delivery.com", _REFUSALS),
)
_MOST_WITH_SUCCESS = 32_000  # bytes; a longer page is no challenge, and is not searched
# A part of each sign that needs no status, so that an ordinary page is searched only once.
_SIGN_WITH_SUCCESS = regex(rb'="(?:anubis_|sec-)')

_MOST_OF_A_STUB = 8000  # bytes of a page that does no more than hand over to a vendor
_REFRESH = regex(rb"<meta\b[^<>]*equiv=.?refresh", re.I)
# Real pages have these words too, so it is the tag that holds them that counts.
_STUB_SIGNS = (
    ("Akamai", b"bm-verify=", _REFRESH),
    ("SiteGround", b"/.well-known/sgcaptcha", _REFRESH),
    ("Incapsula", b"/_Incapsula_Resource", regex(rb"<iframe\b", re.I)),
)
_TAG = regex(rb"<[^<>]*>")
_UNSEEN = regex(rb"<(script|style|noscript|title)\b.*?(?:</\1\s*>|\Z)", re.I | re.S)
_LOADS = regex(rb"\ssrc\s*=", re.I)


def challenge_in(status: int, headers: Mapping[str, list[str]], body: bytes) -> str | None:
    """The vendor of the bot challenge that a response is, if it is one."""
    for vendor, name, value in _HEADER_SIGNS:
        if name in headers and any(value in each.lower() for each in headers[name]):
            return vendor
    if status == 403 and headers.get("server") == ["AkamaiGHost"]:  # its own answer, not the site's
        return "Akamai"
    is_html = "html" in headers.get("content-type", ["html"])[-1].lower()
    if status < 400 and (len(body) > _MOST_WITH_SUCCESS or not is_html):
        return None
    if len(body) <= _MOST_OF_A_STUB and (stub_vendor := _vendor_of_stub(body)):
        return stub_vendor
    if status == 200 and not _SIGN_WITH_SUCCESS.search(body):
        return None
    start = body[:MAX_CHALLENGE]
    for vendor, markup, statuses in _BODY_SIGNS:
        if (status in statuses or not statuses) and markup in start:
            return vendor
    return None


def _vendor_of_stub(body: bytes) -> str | None:
    for vendor, word, hands_over in _STUB_SIGNS:
        if word not in body:
            continue
        tags = [tag for tag in _TAG.findall(body) if word in tag]
        if any(map(hands_over.match, tags)) or _is_blank_but_for(tags, body):
            return vendor
    return None


def _is_blank_but_for(tags: list[bytes], body: bytes) -> bool:
    """Whether it says `noindex`, shows no text, and loads only what these tags do."""
    loads = sum(bool(_LOADS.search(tag)) for tag in tags)
    if not loads or len(_LOADS.findall(body)) > loads or b"noindex" not in body.lower():
        return False
    return not _TAG.sub(b"", _UNSEEN.sub(b"", body)).strip()


def is_sign_in_url(url: str) -> bool:
    """Whether its path is one of the usual ones, such as `/login` or `/users/sign_in`."""
    return _SIGN_IN_PATH.search(url.partition("?")[0]) is not None


def is_single_sign_on(url: str) -> bool:
    """Whether it asks an identity provider to sign someone in, by SAML or OAuth."""
    return _SINGLE_SIGN_ON.search(url) is not None


def is_log_out_url(url: str) -> bool:
    """Whether it has such a word as a whole segment or parameter, like `/sign_out`."""
    return _LOG_OUT.search(url, url.find("//") + 2) is not None
