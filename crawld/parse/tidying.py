"""Makes turbohtml's Markdown plainer to read and to search. Code stays as it is."""

import re

from crawld.runtime.regex import regex

# A code span or a fenced block, or an escape that might be taken for the start of one.
# Each choice begins with a plain character, so that the search skips quickly to those.
_CODE = regex(r"(\\[\\`]|`(`*+)(?:[^`]++|(?!`\2(?!`))`++)*+`\2)")
_GAP = "\0"  # where code was taken out
# An underscore inside a word needs no escape.
_NEEDLESS_ESCAPE = regex(r"\\_(?<=[^\W_]\\_)(?=[^\W_])")
_HARD_SPACE = regex(r"&(?<!\\&)#160;")
_HARD_SPACES_AT_END = regex(r"&(?<!\\&)(?<!&#160;&)#160;(?:&#160;)*+$", re.M)
_BLANK_LINES = regex(r"\n(?: *+\n){2,}")  # as an empty element between blocks leaves them
# Where turbohtml doubts that one emphasis would hold, it writes all of a page's as HTML.
_TAGGED_EMPHASIS = regex(r"<(?<!\\<)(em|strong)>([^<\n]*+)</\1>")
_MARKS = {"em": "*", "strong": "**"}


def tidy(markdown: str) -> str:
    pieces = _CODE.split(markdown.replace(_GAP, ""))
    del pieces[2::3]  # the backticks, which the piece before has too
    pieces[::2] = _tidy_prose(_GAP.join(pieces[::2])).split(_GAP)
    return "".join(pieces).strip()


def _tidy_prose(prose: str) -> str:
    prose = _NEEDLESS_ESCAPE.sub("_", prose)
    if "&#160;" in prose:
        prose = _HARD_SPACE.sub("\xa0", _HARD_SPACES_AT_END.sub("", prose))
    if "</em>" in prose or "</strong>" in prose:
        prose = prose.replace("</em><em>", "").replace("</strong><strong>", "")
        for _ in _MARKS:  # one may be within the other
            prose = _TAGGED_EMPHASIS.sub(_marked, prose)
    return _BLANK_LINES.sub("\n\n", prose)


def _marked(match: re.Match[str]) -> str:
    """With its marks, or plain where a reader of Markdown would show those."""
    tag, text = match.groups()
    words = text.strip()
    if not words:
        return text
    lead, _, trail = text.partition(words)
    before = lead or match.string[match.start() - 1 : match.start()]
    after = trail or match.string[match.end() : match.end() + 1]
    if _clashes(before, words[0]) or _clashes(after, words[-1]):
        return text
    mark = _MARKS[tag]
    if "*" in (before, after):  # the marks of two emphases would run together
        if before.isalnum() or after.isalnum():
            return match[0]
        mark = mark.replace("*", "_")
    return f"{lead}{mark}{words}{mark}{trail}"


def _clashes(outside: str, inside: str) -> bool:
    return outside.isalnum() and not inside.isalnum()
