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
_NAMES = r"(?:(?!from\b)[\w$]++\s*+,?\s*+)?(?:\{[^{}]*+\}|\*\s*+(?:as\s++[\w$]++)?)?"
_TOKEN = regex(
    rf"""/\*[*!]?\s.*?(?:\*/|\Z) | \n[ \t]*+//[^\n]*+
    | (?:import|export)(?<![\w$.#'"`].{{6}})\b\s*+(?:{_NAMES}\s*+from\s*+)?(?P<static>{_STRING})
    | import(?<![\w$.#'"`].{{6}})\s*+\({_GAP}
        (?:(?P<dynamic>{_STRING}){_GAP}[,)] | (?P<computed>[^()])(?![^()]*+\)\s*+\{{))
    | new\s++URL\(\s*+(?P<file>{_STRING})\s*+,\s*+import\.meta\.url""",
    re.S | re.X,
)
_URL_STARTS = ("./", "../", "/", "http://", "https://")  # any other name is for an import map


class _ImportMap(msgspec.Struct):
    imports: dict[str, str | None] = {}
    scopes: dict[str, dict[str, str | None]] = {}


def add_imports(code: str, links: Links, parsed: Parsed) -> None:
    """Add them to its assets, and note if there are more that only running it would show."""
    references = []
    for token in _TOKEN.finditer(f"\n{code}"):
        parsed.has_computed_import |= bool(token["computed"])
        module = (token["static"] or token["dynamic"] or "")[1:-1]
        if module.startswith(_URL_STARTS):
            references.append(module)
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
            add_imports(script.text, links, parsed)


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
