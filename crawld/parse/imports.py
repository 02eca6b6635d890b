"""Finds the modules that scripts import, without running them.

It goes by the look of a statement, since telling strings from code would take a whole parser.
"""

import re
from collections.abc import Iterator

import msgspec
from turbohtml import Document as Tree

from crawld.model.parsing import Parsed
from crawld.model.url_files import is_script
from crawld.parse.links import Links
from crawld.runtime.regex import regex

_STRING = r"""(?:"[^"\\\n]*+"|'[^'\\\n]*+'|`[^`\\\n$]*+`)"""
_GAP = r"(?:\s++|/\*[^*]{0,200}+\*/)*+"
_NAMES = rf"(?:(?!from\b)[\w$]++{_GAP},?{_GAP})?(?:\{{[^{{}}]*+\}}|\*\s*+(?:as\s++[\w$]++)?)?"
_PROSE = r"(?!await|new|typeof)\w++\ ++\w"  # as in "cannot import (bad file)"
# A comment opens after a space or punctuation, unlike the `/*` in "*/* ; q=0.1" or in "/* all".
_COMMENT = r"/\*(?<=[\s;,(){}\[\]=:]..)(?:\*(?!/)|!?\s)(?:[^*/]++|\*(?!/)|/(?!\*))*+\*/"
_TOKEN = regex(
    rf"""{_COMMENT} | \n[ \t]*+//[^\n]*+
    | (?:import|export)(?<![\w$.#'"`].{{6}})\b{_GAP}
        (?:{_NAMES}{_GAP}from{_GAP})?(?P<static>{_STRING})
    | import(?<![\w$.#'"`].{{6}})\s*+\({_GAP}
        (?:(?P<dynamic>{_STRING}){_GAP}[,)]
        | (?!{_PROSE})(?P<computed>[^()])(?![^()]*+\)\s*+\{{))
    | (?:new\s++(?:Shared)?Worker|importScripts|serviceWorker\.register)
        \({_GAP}(?P<worker>{_STRING}){_GAP}[,)]
    | new\s++URL\(\s*+(?P<file>{_STRING})\s*+,\s*+import\.meta\.url""",
    re.S | re.X,
)
_FROM_ROOT = ("/", "http://", "https://")
_URL_STARTS = ("./", "../", *_FROM_ROOT)  # any other name is for an import map


class _ImportMap(msgspec.Struct):
    imports: dict[str, str | None] = {}
    scopes: dict[str, dict[str, str | None]] = {}


def add_imports(code: str, links: Links, parsed: Parsed, is_inline: bool = False) -> None:
    """Add them to its assets, and note if there are more that only running it would show."""
    references = []
    for token in _TOKEN.finditer(f"\n{code}"):
        parsed.has_computed_import |= bool(token["computed"])
        module = (token["static"] or token["dynamic"] or "")[1:-1]
        if module.startswith(_URL_STARTS):
            references.append(module)
        elif worker := (token["worker"] or "")[1:-1]:
            references.append(worker)
            # A browser resolves it against the page, which a script's file does not know.
            parsed.has_computed_import |= not is_inline and not worker.startswith(_FROM_ROOT)
        elif token["file"] and not token["file"][1:-1].endswith(("/", ".")):  # else it is a base
            references.append(token["file"][1:-1])
    _add(references, links, parsed)


def add_inline_imports(tree: Tree, links: Links, parsed: Parsed) -> None:
    """Those of a page's own scripts, and all that its import map names."""
    for script in tree.select("script"):
        kind = (script.attr("type") or "").strip().lower()
        if kind == "importmap":
            targets = list(_mapped(script.text))
            files = [target for target in targets if not target.endswith("/")]
            parsed.has_computed_import |= len(files) < len(targets)
            _add(files, links, parsed)
        elif kind in ("", "module") or is_script(kind):
            add_imports(script.text, links, parsed, is_inline=True)


def _mapped(text: str) -> Iterator[str]:
    try:
        found = msgspec.json.decode(text, type=_ImportMap)
    except (msgspec.DecodeError, RecursionError):
        return
    for targets in (found.imports, *found.scopes.values()):
        yield from filter(None, targets.values())


def _add(references: list[str], links: Links, parsed: Parsed) -> None:
    if references:
        parsed.assets = list(dict.fromkeys(parsed.assets + links.resolve(references)))
