"""The kinds of value that job files and settings hold, each with how it is read."""

import ipaddress
import re
import unicodedata
from collections.abc import Callable
from functools import lru_cache
from typing import Annotated, Any, TypeVar

from crawld.model import url as urls
from crawld.model.keys import Scalar
from crawld.model.parsing import split_field
from crawld.model.units import may_quote, parse_count, parse_duration, parse_size, quoted
from crawld.runtime.regex import regex

N = TypeVar("N", int, float)

MAX_NAME = 200  # bytes, leaving room in a file name for the run and segment numbers
MAX_TEXT = 16_000
SECRET = regex(r"\$\{secret:([A-Za-z0-9_.-]+)\}")

_TOKEN = regex(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")
_SCHEME = regex(r"([A-Za-z][A-Za-z0-9+.-]*):(?![0-9]+(?:[/?#]|$))")
_FRAMING_HEADERS = ("connection", "content-length", "transfer-encoding", "upgrade", "te")
# Endings of files that list URLs. None of them is a top-level domain.
_LIST_FILE = regex(r"\.(?:txt|[ct]sv|lst|list|jsonl?|ya?ml|xml|html?|xlsx?|ods|gz)$", re.I)
_NO_HOST = regex(r"[,;\"'*`]|\A\Z")
_NUMERIC = ("number", "string")


def _within(parse: Callable[[str], N], least: float, most: float = 2**62) -> Callable[[str], N]:
    def read(text: str) -> N:
        value = parse(text)
        if not least <= value <= most:
            bound = f"at least {least:g}" if value < least else f"at most {most:,}"
            raise ValueError(f"{quoted(text)} is out of range; it must be {bound}")
        return value

    return read


def counts(least: int, most: int = 2**62) -> Scalar:
    return Scalar(_within(parse_count, least, most), ("integer", "string"))


def durations(least: float) -> Scalar:
    return Scalar(_within(parse_duration, least), _NUMERIC)


def _weight(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise ValueError(f"{quoted(text)} is not a number") from None


def _line(text: str) -> str:
    """Text that may go into a header. It may be a credential, so it is never quoted back."""
    if re.search(r"[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028\u2029]", text):
        raise ValueError("holds a line break or a control character; keep it on one line")
    if len(text) > MAX_TEXT:
        raise ValueError(f"is longer than {MAX_TEXT:,} characters")
    if re.fullmatch("[\u201c\u201e\u2018].*[\u201d\u201c\u2019]", text):
        raise ValueError("is in curly quotes, which YAML keeps as text; use straight ones")
    return text


def _text(text: str) -> str:
    if not text:
        raise ValueError("is empty; give a value, or remove the key")
    if "${secret:" in text:
        places = "auth, headers, login.fields, proxy or notify"
        raise ValueError(f"secrets do not work here; use them in {places}")
    return _line(text)


def _template(text: str) -> str:
    if "${" in SECRET.sub("", text):
        raise ValueError("holds ${ but is no secret; write ${secret:NAME}")
    return _line(text)


def parse_name(text: str) -> str:
    name = unicodedata.normalize("NFC", _text(text))
    if name.startswith((".", "-")) or re.search(r"[/\\]", name) or not name.isprintable():
        rule = "it may not hold a slash or an invisible character, or start with a dot or a dash"
        raise ValueError(f"{quoted(name)} is not safe as a folder name; {rule}")
    if len(name.encode()) > MAX_NAME:
        raise ValueError(f"is longer than {MAX_NAME} bytes")
    return name


def _is_word(text: str) -> bool:
    """`none`, `auto` and `5` are valid hosts, but hardly meant as such without a dot or port."""
    return bool(re.match(r"(?!localhost\b)[\w-]+(?:[/?#]|$)", text, re.IGNORECASE))


def _is_file_name(text: str) -> bool:
    """`urls.txt` and `lists/urls.txt` are files, but `example.org/urls.txt` is a URL."""
    if "://" in text or text.startswith("//") or not _LIST_FILE.search(text):
        return False
    is_bare = not re.search("[/?#]", text)
    return is_bare or text.startswith((".", "/", "~")) or _is_word(text)


def quoted_url(text: str) -> str:
    """What was meant as a URL, for a message, without what may be a user and password."""
    text = re.sub(r"(?s)\A(\w+://)?.*@", r"\1...@", text)
    return quoted(re.sub(r"(?s):(?!//|[0-9]+(?:[/\s]|\Z)).+", ":...", text))


def parse_path(text: str) -> str:
    """A file or folder on this machine. A URL would make a folder that is named for its scheme."""
    scheme = re.match(r"[A-Za-z][A-Za-z0-9+.-]*://", text)
    if scheme:
        fix = "give a path on this machine; to use other storage, mount it or copy the files"
        raise ValueError(f"{scheme[0]} starts a URL, and crawld keeps only local files; {fix}")
    return text


def parse_url(text: str) -> str:
    """An http or https URL, as typed by a person: https is assumed where there is no scheme."""
    if re.match(r"(?:\w+://)?[^/?#]*@", text):
        raise ValueError("a URL may not hold a user or password; put them in fetch.auth")
    scheme = _SCHEME.match(_text(text))
    if _is_file_name(text):
        fix = "list the URLs themselves or use --seeds; if it is a URL, put https:// before it"
        raise ValueError(f"{quoted_url(text)} looks like a file, not a URL; {fix}")
    if scheme and scheme[1].lower() not in ("http", "https"):
        raise ValueError(f"{quoted_url(text)} is not an http or https URL")
    if re.search(r"\s(?:- |https?://)|^[^?#]*[,;]https?://", text):
        fix = "give each its own list item"
        raise ValueError(f"{quoted_url(text)} looks like several URLs; {fix}")
    try:
        if re.match(r"https?://https?:/" if scheme else r"[-.~]|/(?!/)|https?/", text):
            raise ValueError
        url = urls.resolve(text if scheme else "https://" + text.removeprefix("//"))
        if url != urls.without_userinfo(url) or _NO_HOST.search(urls.host_of(url)):
            raise ValueError
    except ValueError:
        raise ValueError(f"{quoted_url(text)} is not a URL like https://example.org/") from None
    if not scheme and _is_word(text):
        fix = "if it is a host, put https:// before it"
        raise ValueError(f"{quoted_url(text)} is not a URL like https://example.org/; {fix}")
    if len(url) > urls.MAX_LENGTH:
        raise ValueError(f"{quoted_url(text)} is longer than {urls.MAX_LENGTH:,} characters")
    return url


def parse_seed(text: str) -> str:
    """It keeps a route such as `#/guide`, until its job turns out not to render."""
    return parse_url(text) + urls.route_in(text)[: urls.MAX_LENGTH]


def split_proxy(proxy: str) -> tuple[str, str]:
    """A proxy's origin, and its `user:password` (which may be empty)."""
    scheme, _, rest = proxy.partition("://")
    userinfo, _, authority = rest.rpartition("@")
    return f"{scheme}://{authority}", userinfo


def _proxy(text: str) -> str:
    if _is_word(text):
        raise ValueError("is not a proxy like http://proxy.example:3128; for none, remove the key")
    origin, userinfo = split_proxy(text if "://" in _template(text) else f"http://{text}")
    if "${" in origin:
        raise ValueError("a secret may stand only for the proxy's user or password")
    try:
        url = parse_url(origin)
    except ValueError:
        url = ""
    if not url or urls.target_of(url) != "/":
        raise ValueError("is not an http or https proxy; write it like http://proxy.example:3128")
    origin = urls.origin_of(url)
    return origin.replace("://", f"://{userinfo}@") if userinfo else origin


def _header_name(text: str) -> str:
    """A bad one may be a whole header line, so it is never quoted back."""
    if not _TOKEN.fullmatch(text):
        fix = 'write each header as "Name: value", with a space after the colon'
        raise ValueError(f"holds a key that is not a header name; {fix}")
    if text.lower() in _FRAMING_HEADERS:
        raise ValueError(f"{text} describes the connection, so crawld sets it; remove it")
    return text


@lru_cache(maxsize=1024)
def compile_pattern(pattern: str) -> Any:
    import re2

    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(pattern, options)
    except re2.error as error:
        cause = error.args[0]
        cause = cause.decode(errors="replace") if isinstance(cause, bytes) else cause
        if not may_quote():
            cause = cause.partition(": ")[0]  # the rest is from the pattern
        fix = "write .* for any text" if pattern.startswith("*") else "escape punctuation with \\"
        if re.search(r"\(\?<?[=!]|\\[1-9]", pattern):
            fix = "RE2 has no look-around or back-references"
        raise ValueError(f"{quoted(pattern)} is not an RE2 pattern: {cause[:80]}; {fix}") from None


def _pattern(text: str) -> str:
    compile_pattern(_text(text))
    return text


def _network(text: str) -> str:
    try:
        return str(ipaddress.ip_network(text, strict=False))
    except ValueError:
        raise ValueError(f"{quoted(text)} is not an address or a range like 10.0.0.0/8") from None


def parse_listen(text: str) -> str:
    host, _, port = text.rpartition(":")
    if not host or not re.fullmatch("[0-9]{1,5}", port) or int(port) > 65535:
        raise ValueError(f"{quoted(text)} is not HOST:PORT, like 127.0.0.1:19478")
    return text


def _host_pattern(text: str) -> str:
    wildcard = "*." if text.startswith("*.") else ""
    host = text.removeprefix(wildcard)
    try:
        url = urls.resolve(f"http://[{host}]/" if host.count(":") > 1 else f"http://{host}/")
        if host.count(":") == 1 or re.search(r"[/*@?#]", host) or not urls.host_of(url):
            raise ValueError
    except ValueError:
        raise ValueError(f"{quoted(text)} is not a host like a.example or *.a.example") from None
    return wildcard + urls.host_of(url)


def _selector(text: str) -> str:
    from turbohtml import Element, SelectorSyntaxError  # slow to load

    from crawld.model.selectors import select

    try:
        select(Element("p"), _text(text))
    except SelectorSyntaxError:
        fix = "write it like main, div.note or meta[name=author]"
        raise ValueError(f"{quoted(text)} is not a CSS selector; {fix}") from None
    return text


def _field(text: str) -> str:
    from crawld.model import selectors  # slow to load

    forms = {
        selectors.XPATH: (selectors.xpath, "XPath 1.0; write it like xpath://h1, with no prefixes"),
        selectors.JSON: (selectors.json_path, "JSONPath; write it like json:$.items[*].name"),
    }
    for start, (compile_form, fix) in forms.items():
        if text.startswith(start):
            try:
                compile_form(_text(text))
            except ValueError:
                raise ValueError(f"{quoted(text)} is not {fix}") from None
            return text
    if re.search(r"::(?:text|attr\()", text):
        raise ValueError(
            f"{quoted(text)}: write h1 for an element's text, and a@href for an attribute"
        )
    if text.startswith(("$", "/", "./")):
        start = selectors.JSON if text[0] == "$" else selectors.XPATH
        raise ValueError(f"{quoted(text)} is not a CSS selector; begin it with {start}")
    _selector(split_field(text)[0] or text)
    return text


def _item_field(text: str) -> str:
    """It may also be an attribute of the item's own element."""
    return _field(text) if split_field(text)[0] else text


def _plugin_source(text: str) -> str:
    if not re.fullmatch(r"(?:.+\.py|[\w.]+):[^\W\d]\w*", _text(text)):
        raise ValueError(f"{quoted(text)} is not MODULE:FUNCTION or FILE.py:FUNCTION")
    return text


def _locale(text: str) -> str:
    from babel import Locale, UnknownLocaleError  # slow to load

    try:
        return str(Locale.parse(text.replace("-", "_")))
    except (UnknownLocaleError, ValueError):
        raise ValueError(f"{quoted(text)} is not a locale like de or en-GB") from None


def _fraction(text: str) -> float:
    percent = re.fullmatch(r"([0-9]{1,3}(?:\.[0-9]+)?) ?%", text)
    if percent and float(percent[1]) <= 100:
        return float(percent[1]) / 100
    if re.fullmatch(r"0(?:\.[0-9]+)?", text):
        return float(text)
    raise ValueError(f"{quoted(text)} is not a share from 0% to 100%; write it like 20%")


def _webhook(text: str) -> str:
    """Its path is often a credential, so it is never quoted back."""
    match = re.match(r"https?://[^/?#$@]+(?=[/?]|$)", _template(text), re.I)
    origin = match[0] if match else ""
    try:
        return urls.origin_of(parse_url(origin)) + text[len(origin) :]
    except ValueError:
        rule = "a secret may stand only in its path or query"
        raise ValueError(f"is not a URL like https://example.org/hook; {rule}") from None


def _destination_url(text: str) -> str:
    if re.match(r"\w+://[^/?#]*@", text):
        raise ValueError("a URL may not hold a user or password; put them in auth")
    if text.startswith("s3:"):
        raise ValueError("an s3:// url is only for kind: s3")
    return _webhook(text)


def parse_database(text: str) -> str:
    if not _line(text).startswith(("postgresql://", "postgres://")):
        raise ValueError("is not a URL like postgresql://user@host/name; leave it out for SQLite")
    if re.match(r"\w+://[^/?]*@[^/?]*@", text):  # the rest of the password would be the host
        raise ValueError("has an @ in its user or password; write that as %40")
    # The server's or the driver's complaint would repeat what it takes for a port or a name.
    rest = re.sub(r"\A\w+://(?:[^/@]*@)?", "", text).partition("?")[0]
    if re.search(r":(?![0-9]*(?:[,/]|\Z))|:.*@", re.sub(r"\[[\w:.%]*\]", "", rest)):
        fix = "write user:password@host:port, and a / in the password as %2F"
        raise ValueError(f"has a port that is no number, or a password out of place; {fix}")
    if re.search(r"password\W", rest):
        raise ValueError("has a password in its host or name; write it as ?password=...")
    return text


def _label(text: str) -> str:
    if not re.fullmatch(r"[\w.:=/-]{1,100}", text):
        raise ValueError(f"{quoted(text)} is not a label; use letters, digits and . : = / - _")
    return text


DatabaseUrl = Annotated[str, Scalar(parse_database)]
Label = Annotated[str, Scalar(_label, spaced_list=True)]
Selector = Annotated[str, Scalar(_selector)]
Field = Annotated[str, Scalar(_field)]
FieldOfItem = Annotated[str, Scalar(_item_field)]
PluginSource = Annotated[str, Scalar(_plugin_source)]
Locale = Annotated[str, Scalar(_locale)]
Fraction = Annotated[float, Scalar(_fraction, _NUMERIC)]
Webhook = Annotated[str, Scalar(_webhook)]
DestinationUrl = Annotated[str, Scalar(_destination_url)]
Duration = Annotated[float, durations(0)]
Timeout = Annotated[float, durations(0.001)]
Size = Annotated[int, Scalar(_within(parse_size, 1), _NUMERIC)]
SizeOrZero = Annotated[int, Scalar(parse_size, _NUMERIC)]
Weight = Annotated[float, Scalar(_within(_weight, 0.001, 1000), _NUMERIC)]
Text = Annotated[str, Scalar(_text)]
Template = Annotated[str, Scalar(_template, _NUMERIC)]
Password = Annotated[str, Scalar(_template, _NUMERIC, verbatim=True)]
Name = Annotated[str, Scalar(parse_name, _NUMERIC)]
ProfileName = Annotated[str, Scalar(lambda text: parse_name(text).lower())]
Url = Annotated[str, Scalar(parse_url, spaced_list=True)]
Seed = Annotated[str, Scalar(parse_seed, spaced_list=True)]
Glob = Annotated[str, Scalar(_text, spaced_list=True)]
Proxy = Annotated[str, Scalar(_proxy)]
HeaderName = Annotated[str, Scalar(_header_name)]
Pattern = Annotated[str, Scalar(_pattern)]
Network = Annotated[str, Scalar(_network, spaced_list=True)]
Listen = Annotated[str, Scalar(parse_listen)]
HostPattern = Annotated[str, Scalar(_host_pattern, spaced_list=True)]
