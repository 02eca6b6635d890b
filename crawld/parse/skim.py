"""Finds a page's links without building its tree, for jobs that want no text.

One expression steps through the page as the HTML tokenizer would. It keeps the plain links, and
the few tags that say something about the page, which are left for the real parser to read. Where
the tree could change what a tag means, it gives up, so the result never differs from a full parse.
"""

import re

_S = r"[\t\n\f\r ]"
_END = r"(?=[\t\n\f\r />])"
_ATTRIBUTES = rf"""
    (?:\ [a-z-]++="[^"]*+")*+
    (?:>|(?:[\t\n\f\r /]*+[^\t\n\f\r />][^\t\n\f\r />=]*+
            (?:{_S}*+={_S}*+(?:"[^"]*+"|'[^']*+'|(?!["'])[^\t\n\f\r >]*+)|(?!{_S}*+=))
         )*+[\t\n\f\r /]*+>)"""
_TAG = rf"[a-zA-Z][^\t\n\f\r />]*+{_ATTRIBUTES}"


def _named(names: str) -> str:
    return rf"(?i:{names.replace(' ', '|')}){_END}"


def _with_text(name: str, stop: str = "") -> str:
    """An element whose content is not markup."""
    close = f"/{_named(name)}"
    return rf"{_named(name)}{_ATTRIBUTES}(?:[^<]++|<(?!{close}{stop}))*+<{close}{_ATTRIBUTES}"


_TELLING = "a area base html link meta"
_TEXTUAL = "style textarea xmp noembed noframes"
_OTHERS = "script title iframe svg math template frameset plaintext"
_SHAPES = _named(
    "circle clippath defs ellipse g line lineargradient mask path polygon polyline "
    "radialgradient rect stop symbol text tspan use"
)
_STEP = re.compile(
    rf"""
    [^<]*+
    (?:<(?:/[a-z0-9]++>
        | (?:span|li|p|td|[cdegjkoqruv][a-z0-9]*+)(?:\ class="[^"]*+")?+>  # only for speed
        | (?!a\ )(?:
            (?!{_named(f"{_TELLING} {_TEXTUAL} {_OTHERS}")})/?{_TAG}
          | !--(?:-?>|(?:[^-]++|-(?!-!?>))*+--!?>) | (?:!(?!--)|\?)[^>]*+> | (?![a-zA-Z/!?])
          | {_with_text("script", "|(?i:script)")}
          | {"|".join(map(_with_text, _TEXTUAL.split()))})
    )[^<]*+)*+
    (?: <a(?:\ (?!href=)[a-z-]++="[^"]*+")*+
            \ href=("[^"\#&\x00-\x20]*+)(?:\#[^"]*+)?"{_ATTRIBUTES}
      | (<(?:{_named(_TELLING)}{_ATTRIBUTES} | {_with_text("title")} | {_with_text("iframe")}
          | {_named("svg")}{_ATTRIBUTES}(?<!/>)
            (?:[^<]++|</?{_SHAPES}{_ATTRIBUTES}|<title>[^<]*+</title>)*+</svg>))
      | (<).* | \Z)""",
    re.S | re.X | re.A,
)


def skim(html: str) -> tuple[list[str], str] | None:
    """The plain links without their fragments, and a small page that holds all else of note."""
    hrefs, tags, stuck = zip(*_STEP.findall(html), strict=True)
    if "<" in stuck:
        return None
    # Each comes with its opening quote, which tells an empty link from none.
    return [href[1:] for href in dict.fromkeys(hrefs) if href], "".join(tags)
