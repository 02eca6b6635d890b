"""Reads YAML into a tree that remembers lines and leaves every scalar as the text it was.

The type that a key expects decides what its text means, so `name: no` stays "no". Size, nesting
and aliases are bounded while the events stream in, before anything is built from them.
"""

import json
import re
from collections.abc import Iterator

import yaml

from crawld.config.credentials import has_swallowed_one, private_lines
from crawld.config.tree import Malformed, YamlNode, text_of_file
from crawld.runtime.regex import regex

MAX_NESTING = 20
MAX_VALUES = 1_000_000

_READ_AS_ALIAS = "a value that starts with * is read as an alias; put the value in quotes"
_TOO_DEEP = f"nested more than {MAX_NESTING} levels deep"
_NULLS = ("", "~", "null", "Null", "NULL")
# What word processors and web pages slip into pasted text.
_LOOKALIKES = str.maketrans("\u00a0\u2007\u202f", "   ", "\ufeff\u200b")
_JSON_ESCAPE = regex(r"\\\\|(\\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2})")
# Without libyaml, the parser's complaint repeats what it has found.
_FOUND_TEXT = regex(r""",? but (?:found|got) .*|(?<=character|ag handle) (['"]).*\1""")
_KEY = regex(r"\s*(?:- )?([\w-]+)\s*:(?:\s|$)")  # not the start of name:password


def parse_yaml(data: bytes) -> list[YamlNode]:
    """The documents in `data` that are not empty. Raises Malformed."""
    text = _decode(data)
    if text.lstrip().startswith("{"):
        text = _JSON_ESCAPE.sub(_as_yaml_escape, text)
    try:
        events = yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        documents = _Builder(events, private_lines(text)).documents()
        return [node for node in documents if not node.is_null]
    except yaml.MarkedYAMLError as error:
        raise _explain(error, text.split("\n")) from None


def _as_yaml_escape(escape: re.Match[str]) -> str:
    """JSON spells a character such as an emoji as two surrogates, which YAML refuses."""
    if not escape[1]:
        return escape[0]
    character = json.loads(f'"{escape[0]}"')
    return f"\\U{ord(character):08x}"


def _decode(data: bytes) -> str:
    text = text_of_file(data)
    if not text.isascii():
        text = text.translate(_LOOKALIKES)
    control = yaml.reader.Reader.NON_PRINTABLE.search(text)
    if control:
        line = text.count("\n", 0, control.start()) + 1
        raise Malformed(line, f"control character U+{ord(control[0]):04X}; remove it")
    return text


class _Builder:
    def __init__(self, events: Iterator[yaml.Event], private: set[int]) -> None:
        self._events = events
        self._private = private
        self._anchors: dict[str, YamlNode] = {}
        self._values = 0

    def documents(self) -> Iterator[YamlNode]:
        for event in self._events:
            if isinstance(event, yaml.NodeEvent):
                yield self._node(event, 0)

    def _node(self, event: yaml.NodeEvent, depth: int) -> YamlNode:
        node = YamlNode(event.start_mark.line + 1 if event.start_mark else 1)
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise Malformed(node.line, _READ_AS_ALIAS)
            self._count(self._anchors[event.anchor].weight, node.line)
            _check_depth(depth + self._anchors[event.anchor].height, node.line)
            return self._anchors[event.anchor]
        tag = getattr(event, "tag", None)
        if tag and not re.fullmatch(r"tag:yaml.org,2002:(str|int|float|bool|null|seq|map)", tag):
            raise Malformed(node.line, "a value that starts with ! is read as a tag; quote it")
        before = self._values
        if isinstance(event, yaml.ScalarEvent):
            self._count(1 + len(event.value) // 100, node.line)
            self._read_scalar(event, node)
        else:
            self._count(1, node.line)
            children = self._children(node, depth)
            node.height = 1 + max((child.height for child in children), default=0)
            if isinstance(event, yaml.SequenceStartEvent):
                node.items = children
            else:
                node.pairs = list(zip(children[::2], children[1::2], strict=True))
        if event.anchor:
            node.weight = self._values - before
            self._anchors[event.anchor] = node
        return node

    def _read_scalar(self, event: yaml.ScalarEvent, node: YamlNode) -> None:
        last = event.end_mark.line + 1 if event.end_mark else node.line
        if last > node.line and not event.style and has_swallowed_one(event.value):
            # It would become part of a URL, a name or a User-Agent, and be sent and shown.
            fix = 'write "key: value", with a space after the colon, and check the indentation'
            cause = f"this line is read as part of the value on line {node.line}; {fix}"
            raise Malformed(last, cause)
        node.is_private = not self._private.isdisjoint(range(node.line, last + 1))
        if event.style or event.value not in _NULLS:
            node.text = event.value

    def _children(self, parent: YamlNode, depth: int) -> list[YamlNode]:
        _check_depth(depth + 1, parent.line)
        children = []
        while isinstance(event := next(self._events), yaml.NodeEvent):
            children.append(self._node(event, depth + 1))
        return children

    def _count(self, values: int, line: int) -> None:
        self._values += values
        if self._values > MAX_VALUES:
            raise Malformed(line, f"more than {MAX_VALUES:,} values, with aliases expanded")


def _check_depth(levels: int, line: int) -> None:
    if levels > MAX_NESTING:
        raise Malformed(line, _TOO_DEEP)


def _explain(error: yaml.MarkedYAMLError, lines: list[str]) -> Malformed:
    """Turn the parser's complaint into the likely cause and fix."""
    problem = _FOUND_TEXT.sub("", error.problem or "")
    context = error.context or ""
    unclosed = any(word in context for word in ("quoted scalar", "flow", "simple key"))
    mark = error.context_mark if unclosed else error.problem_mark
    number = min(mark.line if mark else 0, len(lines) - 1)
    line = lines[number]
    if "\t" in line and ("tab" in problem or "cannot start any token" in problem):
        cause = "a tab is used here; indent with spaces"
    elif line.lstrip().startswith("```"):
        cause = "this line is a Markdown fence, not YAML; remove it"
    elif "nesting depth" in problem:  # the parser looks ahead, so may reach its own limit first
        cause = _TOO_DEEP
    elif "alias" in context:
        cause = _READ_AS_ALIAS
    elif "escape" in problem:
        cause = "a backslash in double quotes starts an escape; use single quotes"
    elif "quoted scalar" in context:
        cause = "this quote is never closed"
    elif "flow" in context:
        cause = f"{problem}; close the bracket, and quote values that hold any of [ ] {{ }} , ?"
    elif "simple key" in context:
        cause = 'expected "key: value", with a space after the colon'
    elif "sequence entries" in problem:
        cause = 'start each "- item" on a line of its own, or write the list as [a, b]'
    elif "mapping values" in problem:
        cause = 'unexpected ":"; check the indentation and the line above, or quote the value'
    else:
        cause = f"{problem}; check the indentation, and quote values that start with punctuation"
    key = _KEY.match(line)
    return Malformed(number + 1, f"{key[1]}: {cause}" if key else cause)
