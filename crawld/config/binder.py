"""Binds a YAML tree to typed records, collecting every problem with its line and key.

The records' annotations are the schema: `Annotated[float, Scalar(...)]` says how to read a
value, and tuples, dicts, literals, unions and nested records mean what they look like.
"""

import difflib
import re
import types
from collections.abc import Callable, Sequence
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from crawld.config.tree import YamlNode
from crawld.model.errors import Invalid
from crawld.model.keys import Section, fields_of
from crawld.model.units import printable, quoted

MAX_PROBLEMS = 50

_BOOLEANS = dict.fromkeys(("true", "yes", "on", "y", "1"), True) | dict.fromkeys(
    ("false", "no", "off", "n", "0"), False
)
_BAD: Any = object()  # stands for a value whose problem has been noted


def options_of(hint: Any) -> tuple[Any, ...]:
    return get_args(hint) if get_origin(hint) in (Union, types.UnionType) else (hint,)


class Binder:
    def __init__(self, source: str) -> None:
        self._source = printable(source)
        self._problems: list[tuple[int, str]] = []
        self._earlier = 0  # how many problems belong to documents before the latest
        self.lines: dict[str, int] = {}  # of each key in the latest document

    def bind(self, node: YamlNode, section: type[Section], **defaults: Any) -> Any:
        """The record, with defaults in place of whatever was wrong."""
        self.lines = {"": node.line}
        self._root = section
        self._earlier = len(self._problems)
        record = self._section(node, section, "", defaults)
        return section(**defaults) if record is _BAD else record

    def problem(self, key: str, cause: str, line: int | None = None) -> Any:
        line = line or self.lines.get(key) or self.lines.get("", 1)
        self._problems.append((line, printable(f"{key}: {cause}" if key else cause)))
        return _BAD

    def faulted(self, key: str) -> bool:
        """Whether a problem in this document names `key`, as its subject or the likely fix."""
        problems = self._problems[self._earlier :]
        return any(text.startswith(f"{key}:") or f'"{key}"' in text for _, text in problems)

    def raise_problems(self) -> None:
        problems = sorted(dict.fromkeys(self._problems), key=lambda problem: problem[0])
        lines = [
            f"{self._source}:{line}: {text}" if self._source else text
            for line, text in problems[:MAX_PROBLEMS]
        ]
        if len(problems) > MAX_PROBLEMS:
            lines.append(f"{self._source}: and {len(problems) - MAX_PROBLEMS:,} more problems")
        if lines:
            raise Invalid("\n".join(lines))

    def value(self, node: YamlNode, hint: Any, key: str) -> Any:
        options = [option for option in options_of(hint) if option is not type(None)]
        if bool in options and (node.text or "").strip().lower() in _BOOLEANS:
            return _BOOLEANS[(node.text or "").strip().lower()]
        hint = options[-1]
        origin, args = get_origin(hint), get_args(hint)
        if origin is tuple:
            return self._list(node, args[0], key)
        if origin is dict:
            return self._mapping(node, args[0], args[1], key)
        if isinstance(hint, type) and issubclass(hint, Section):
            return self._section(node, hint, key, {})
        if node.text is None:
            found = "nothing" if node.is_null else "a mapping" if node.items is None else "a list"
            fix = "; if that is text, put it in quotes" if not node.is_null else ""
            return self.problem(key, f"expected one value, found {found}{fix}", node.line)
        verbatim = origin is Annotated and args[1].verbatim
        try:
            return _parser(hint)(node.text.strip("\n" if verbatim else None))
        except ValueError as error:
            return self.problem(key, str(error), node.line)

    def _list(self, node: YamlNode, hint: Any, key: str) -> Any:
        if node.pairs is not None:
            return self.problem(key, "expected a list, found a mapping", node.line)
        items = [node] if node.items is None else node.items
        if node.text and (words := _words(node.text.strip(), hint)):
            if "://" in words[0] and any(word and "://" not in word for word in words):
                fix = "write a space in a URL as %20, and give each URL its own list item"
                cause = f"{quoted(node.text)} could be one URL or several; {fix}"
                return self.problem(key, cause, node.line)
            items = [YamlNode(node.line, word) for word in words]
        filled = (i for i in items if not i.is_null and (i.text is None or i.text.strip()))
        values = [self.value(item, hint, key) for item in filled]
        return tuple(dict.fromkeys(value for value in values if value is not _BAD))

    def _mapping(self, node: YamlNode, key_hint: Any, value_hint: Any, key: str) -> Any:
        values = {}
        for name, child in self._pairs(node, key, str.lower):
            read = self.value(name, key_hint, key)
            value = self.value(child, value_hint, f"{key}.{name.text}")
            if read is not _BAD and value is not _BAD:
                values[read] = value
        return values

    def _section(
        self, node: YamlNode, section: type[Section], key: str, given: dict[str, Any]
    ) -> Any:
        fields, values, before = fields_of(section), dict(given), len(self._problems)
        for name, child in self._pairs(node, key, _plain):
            field = _plain(name.text or "")
            path = f"{key}.{field}" if key else field
            if field not in fields:
                self.problem(path, f"unknown key; {self._suggest(field, section)}", name.line)
                continue
            self.lines[path] = name.line
            if not child.is_null:
                if (value := self.value(child, fields[field], path)) is not _BAD:
                    values[field] = value
            elif type(None) in options_of(fields[field]):
                values[field] = None
            elif field not in given and _is_single(fields[field]):
                self.problem(path, "needs a value; give one, or remove the key")
        try:
            return section(**values)
        except ValueError as error:
            return _BAD if len(self._problems) > before else self.problem(key, str(error))

    def _pairs(
        self, node: YamlNode, key: str, fold: Callable[[str], str]
    ) -> list[tuple[YamlNode, YamlNode]]:
        """A mapping's entries, with `<<` merged in and repeats refused."""
        if node.pairs is None:
            found = "a list" if node.text is None else quoted(node.text)
            cause = f'expected "key: value" lines, with a space after the colon; found {found}'
            self.problem(key, cause, node.line)
            return []
        merged: dict[str, tuple[YamlNode, YamlNode]] = {}
        own: dict[str, tuple[YamlNode, YamlNode]] = {}
        for name, child in node.pairs:
            if name.text is None:
                self.problem(key, "a key must be text", name.line)
            elif name.text == "<<":
                for base in reversed(child.items or [child]):
                    merged |= {fold(n.text or ""): (n, c) for n, c in self._pairs(base, key, fold)}
            elif first := own.get(fold(name.text)):
                cause = f"repeated key, first given on line {first[0].line}; keep one"
                self.problem(f"{key}.{name.text}" if key else name.text, cause, name.line)
            else:
                own[fold(name.text)] = (name, child)
        return list((merged | own).values())

    def _suggest(self, name: str, section: type[Section]) -> str:
        if ":" in name:
            return "put a space after the colon"
        if len(self._problems) > 10 * MAX_PROBLEMS:  # guessing is slow, and few are shown
            return "remove it"
        homes = {name: name for name in fields_of(self._root)} | {
            inner: f"{outer}.{inner}"
            for outer, hint in fields_of(self._root).items()
            if isinstance(hint, type) and issubclass(hint, Section)
            for inner in fields_of(hint)
        }
        leaf = name.rpartition(".")[2]
        if leaf in homes:
            outer = homes[leaf].rpartition(".")[0]
            place = f'indented under "{outer}:"' if outer else "at the top level"
            return f'"{leaf}" belongs {place}'
        for names in ({field: field for field in fields_of(section)}, homes):
            if close := difflib.get_close_matches(name[:100], names, 1, 0.7):
                return f'did you mean "{names[close[0]]}"?'
        return f"the keys here are {', '.join(fields_of(section))}"


def _is_single(hint: Any) -> bool:
    return hint is bool or get_origin(hint) in (Annotated, Literal)


def _plain(key: str) -> str:
    """`Max-Pages`, `max pages` and `maxPages` all mean `max_pages`."""
    return re.sub(r"[-\s]+|(?<=[a-z])(?=[A-Z])", "_", key.strip()).lower()


def _words(text: str, hint: Any) -> list[str]:
    """The items of a list that was written as one string, where that cannot be mistaken."""
    if get_origin(hint) is Literal:
        return re.split(r"[\s,]+", text)
    if get_origin(hint) is Annotated and get_args(hint)[1].spaced_list:
        # After a slash, a comma may be part of a path.
        return re.split(r"[,;]?\s+" if "/" in text else r"[,;\s]+", text)
    return []


def _parser(hint: Any) -> Callable[[str], Any]:
    if get_origin(hint) is Annotated:
        return get_args(hint)[1].parse  # type: ignore[no-any-return]
    return lambda text: _choose(text, ("true", "false") if hint is bool else get_args(hint))


def _choose(text: str, choices: Sequence[str]) -> str:
    if text.lower() in choices:
        return text.lower()
    close = difflib.get_close_matches(text[:100].lower(), choices, 1)
    guess = f'; did you mean "{close[0]}"?' if close else ""
    raise ValueError(f"{quoted(text)} is not one of {', '.join(choices)}{guess}")


def read_flag(flag: str, text: str, hint: Any) -> Any:
    """A value from the command line, read as it would be from a file."""
    binder = Binder("")
    value = binder.value(YamlNode(1, text), hint, flag)
    if value == ():
        binder.problem(flag, "is empty")
    binder.raise_problems()
    return value
