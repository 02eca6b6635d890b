"""Binds a YAML tree to typed records, collecting every problem with its line and key.

The records' annotations are the schema: `Annotated[float, Scalar(...)]` says how to read a
value, and tuples, dicts, literals, unions and nested records mean what they look like.

Problems reach logs and the status page. So a value that may be private is never repeated, and a key
beside it is named only where it cannot be a piece of a credential that lacks its quotes or a space.
"""

import difflib
import re
import types
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from crawld.config.tree import YamlNode
from crawld.model.destinations import DestinationSettings
from crawld.model.errors import Invalid
from crawld.model.fetch_keys import Auth
from crawld.model.job import OutputName
from crawld.model.keys import Section, fields_of
from crawld.model.units import printable, quoted, quoting
from crawld.model.values import HeaderName, quoted_url

MAX_PROBLEMS = 50

_BOOLEANS = dict.fromkeys(("true", "yes", "on", "y", "1"), True) | dict.fromkeys(
    ("false", "no", "off", "n", "0"), False
)
_PUNCTUATION = "put a space after each colon, and quote a value that holds a comma"
_BAD: Any = object()  # stands for a value whose problem has been noted

_Pair = tuple[YamlNode, YamlNode]
Kinds = Mapping[str, type[DestinationSettings]]


def item_type(hint: Any, outputs: Sequence[str]) -> Any:
    """The type of a list's items."""
    item = get_args(hint)[0]
    return Literal[tuple(outputs)] if item is OutputName else item


def options_of(hint: Any) -> tuple[Any, ...]:
    return get_args(hint) if get_origin(hint) in (Union, types.UnionType) else (hint,)


@dataclass(frozen=True)
class FileProblem:
    """One thing that is wrong in a file."""

    line: int
    key: str  # its path; empty where the problem is the whole document's
    cause: str
    meant: str | None = None  # for an unknown key, the path of the one that was probably meant

    def __str__(self) -> str:
        return printable(f"{self.key}: {self.cause}" if self.key else self.cause)


class BadFile(Invalid):
    """A file that has problems. The message has a line for each, and so has `problems`."""

    def __init__(self, message: str, problems: Sequence[FileProblem]) -> None:
        super().__init__(message)
        self.problems = problems


class Binder:
    """Binds the documents of one file, and notes their problems instead of stopping at one."""

    def __init__(
        self,
        source: str,
        outputs: Sequence[str] = (),
        advice: Mapping[str, str] | None = None,
        kinds: Kinds | None = None,
    ) -> None:
        """`outputs` are the names that an OutputName may be, and `kinds` those of a destination.

        `advice` is for unknown keys, by their paths, where a guess by spelling would mislead.
        """
        self._advice = advice or {}
        self.lines: dict[str, int] = {}  # of each key in the latest document
        self._source = printable(source)
        self._problems: list[FileProblem] = []
        self._earlier = 0  # how many problems belong to documents before the latest
        self._unnamed: dict[str, str] = {}  # paths that are not shown, each with its mapping's
        self._root = Section
        self._outputs = outputs
        self._kinds = kinds or {}

    def bind(self, node: YamlNode, section: type[Section], **defaults: Any) -> Any:
        """The record, with defaults in place of whatever was wrong."""
        self.lines = {"": node.line}
        self._root = section
        self._earlier = len(self._problems)
        record = self._section(node, section, "", defaults)
        return section(**defaults) if record is _BAD else record

    def problem(self, key: str, cause: str, line: int | None = None) -> Any:
        line = line or self.lines.get(key) or self.lines.get("", 1)
        self._problems.append(FileProblem(line, self._shown(key), cause))
        return _BAD

    def _shown(self, key: str) -> str:
        ends = (dot.start() for dot in re.finditer(r"\.|\Z", key)) if self._unnamed else ()
        return next((self._unnamed[key[:end]] for end in ends if key[:end] in self._unnamed), key)

    def faulted(self, key: str) -> bool:
        """Whether a problem in this document has `key` as its subject or as the likely fix."""
        problems = self._problems[self._earlier :]
        return any(key in (problem.key, problem.meant) for problem in problems)

    def raise_problems(self) -> None:
        problems = sorted(dict.fromkeys(self._problems), key=lambda problem: problem.line)
        lines = [
            f"{self._source}:{problem.line}: {problem}" if self._source else str(problem)
            for problem in problems[:MAX_PROBLEMS]
        ]
        if len(problems) > MAX_PROBLEMS:
            lines.append(f"{self._source}: and {len(problems) - MAX_PROBLEMS:,} more problems")
        if lines:
            raise BadFile("\n".join(lines), problems[:MAX_PROBLEMS])

    def value(self, node: YamlNode, hint: Any, key: str) -> Any:
        options = [option for option in options_of(hint) if option is not type(None)]
        word = (node.text or "").strip().lower()
        if bool in options and word in _BOOLEANS:
            return _BOOLEANS[word]
        is_short_form = node.pairs is None and _is_section(options[-1])
        hint = options[0 if is_short_form else -1]
        if bool in options and get_origin(hint) is Literal:  # so that a problem names them all
            hint = Literal[("true", "false", *get_args(hint))]
        if get_origin(hint) is tuple:
            return self._list(node, item_type(hint, self._outputs), key)
        if get_origin(hint) is dict:
            key_hint, value_hint = get_args(hint)
            return self._mapping(node, key_hint, value_hint, key)
        if hint is DestinationSettings:
            return self._destination(node, key)
        if _is_section(hint):
            return self._section(node, hint, key, {})
        return self._scalar(node, hint, key)

    def _destination(self, node: YamlNode, key: str) -> Any:
        """Its `kind` says which keys it has."""
        pairs = {_plain(pair[0].text or ""): pair for pair in self._pairs(node, key, _plain)}
        if "kind" not in pairs:
            return self.problem(key, f"give its kind ({', '.join(self._kinds)}) and its url")
        kind = self._scalar(pairs.pop("kind")[1], Literal[tuple(self._kinds)], f"{key}.kind")
        if kind is _BAD:
            return _BAD
        for field, (name, child) in list(pairs.items()):
            takers = [each for each, section in self._kinds.items() if field in fields_of(section)]
            if takers and kind not in takers:
                del pairs[field]
                if not child.is_null and child.pairs != []:
                    cause = f"has no effect here; it is only for kind: {', '.join(takers)}"
                    self.problem(f"{key}.{field}", cause, name.line)
        own = YamlNode(node.line, pairs=list(pairs.values()))
        return self._section(own, self._kinds[kind], key, {"kind": kind})

    def _scalar(self, node: YamlNode, hint: Any, key: str) -> Any:
        if node.is_null:
            return self.problem(key, "expected one value, found nothing", node.line)
        if node.text is None:
            found = "a mapping" if node.items is None else "a list"
            cause = f"expected one value, found {found}; if that is text, put it in quotes"
            return self.problem(key, cause, node.line)
        verbatim = get_origin(hint) is Annotated and get_args(hint)[1].verbatim
        try:
            with quoting(not node.is_private):
                return _parser(hint)(node.text.strip("\n" if verbatim else None))
        except ValueError as error:
            return self.problem(key, str(error), node.line)

    def _list(self, node: YamlNode, hint: Any, key: str) -> Any:
        if node.pairs is not None:
            return self.problem(key, "expected a list, found a mapping", node.line)
        items = [node] if node.items is None else node.items
        words = _words(node.text.strip(), hint) if node.text else []
        if node.text and words:
            if "://" in words[0] and any(word and "://" not in word for word in words):
                fix = "write a space in a URL as %20, and give each URL its own list item"
                with quoting(not node.is_private):
                    cause = f"{quoted_url(node.text)} could be one URL or several; {fix}"
                return self.problem(key, cause, node.line)
            items = [YamlNode(node.line, word, is_private=node.is_private) for word in words]
        values = [self.value(item, hint, key) for item in items if not _is_blank(item)]
        return tuple(dict.fromkeys(value for value in values if value is not _BAD))

    def _mapping(self, node: YamlNode, key_hint: Any, value_hint: Any, key: str) -> Any:
        values = {}
        last_line = 0
        for name, child in self._pairs(node, key, str.lower):
            path = f"{key}.{name.text}"
            if not _may_be_named(name, child, is_first_on_its_line=name.line != last_line):
                self._unnamed[path] = key
            last_line = name.line
            read = self.value(name, key_hint, key)
            if key_hint == HeaderName and read is _BAD:
                continue
            if child.is_null and (key_hint == HeaderName or path in self._unnamed):
                entry = "a header" if key_hint == HeaderName else "a key"
                self.problem(key, f"{entry} has no value; {_PUNCTUATION}", name.line)
                continue
            self.lines[path] = name.line
            value = self.value(child, value_hint, path)
            if read is not _BAD and value is not _BAD:
                values[read] = value
        return values

    def _section(
        self, node: YamlNode, section: type[Section], key: str, given: dict[str, Any]
    ) -> Any:
        fields = fields_of(section)
        values = dict(given)
        problems_before = len(self._problems)
        if key and node.pairs is None and (node.text or "").isalpha():  # as in `render: needed`
            example = f"{key.rpartition('.')[2]}: {{{next(iter(fields))}: ...}}"
            return self.problem(key, f"has keys of its own, as in {example}", node.line)
        for name, child in self._pairs(node, key, _plain):
            field = _plain(name.text or "")
            path = f"{key}.{field}" if key else field
            if field not in fields:
                self._problems.append(self._unknown(name, child, section, key))
                continue
            self.lines[path] = name.line
            if not child.is_null:
                value = self.value(child, fields[field], path)
                if value is not _BAD:
                    values[field] = value
            elif type(None) in options_of(fields[field]):
                values[field] = None
            elif field not in given and _is_single(fields[field]):
                self.problem(path, "needs a value; give one, or remove the key")
        try:
            return section(**values)
        except ValueError as error:
            if len(self._problems) > problems_before:
                return _BAD  # probably only an echo of those
            return self.problem(key, str(error))

    def _pairs(self, node: YamlNode, key: str, fold: Callable[[str], str]) -> list[_Pair]:
        """A mapping's entries, with `<<` merged in and repeats refused."""
        if node.pairs is None:
            found = "a list" if node.text is None else "a single value"
            cause = f'expected "key: value" lines, with a space after the colon; found {found}'
            self.problem(key, cause, node.line)
            return []
        merged: dict[str, _Pair] = {}
        own: dict[str, _Pair] = {}
        for name, child in node.pairs:
            if name.text is None:
                self.problem(key, "a key must be text", name.line)
            elif name.text == "<<":
                for base in reversed(child.items or [child]):
                    for pair in self._pairs(base, key, fold):
                        merged[fold(pair[0].text or "")] = pair
            elif fold(name.text) in own:
                first, _ = own[fold(name.text)]
                cause = f"repeated key, first given on line {first.line}; keep one"
                is_known = fold(name.text) in _paths_by_name(self._root)
                shown = name.text if is_known or not (name.is_private or ":" in name.text) else ""
                self.problem(f"{key}.{shown}".strip("."), cause, name.line)
            else:
                own[fold(name.text)] = (name, child)
        return list((merged | own).values())

    def _unknown(
        self, name: YamlNode, child: YamlNode, section: type[Section], key: str
    ) -> FileProblem:
        """The problem with a key that the section at `key` does not have."""
        text = (name.text or "").strip()
        may_hold_a_value = child.is_null or ":" in text
        field = _plain(re.split(r"[\s:=]", text)[0] if may_hold_a_value else text)
        path = f"{key}.{field}" if key else field
        if field in fields_of(section):
            cause = 'write "key: value", with a space after the colon'
            return FileProblem(name.line, self._shown(path), cause)
        advice, meant = self._suggest(field, section, key)
        advice = self._advice.get(path, advice)
        if may_hold_a_value and (meant is None or name.is_private):
            cause = f"unknown key; {_PUNCTUATION}; {_keys_in(section)}"
            return FileProblem(name.line, self._shown(key), cause)
        is_a_slip = meant is not None and re.fullmatch(r"[a-z_.]+", field) and section is not Auth
        shown = path if not name.is_private or is_a_slip or path in self._advice else key
        return FileProblem(name.line, self._shown(shown), f"unknown key; {advice}", meant)

    def _suggest(self, name: str, section: type[Section], key: str) -> tuple[str, str | None]:
        """Advice on an unknown key in the section at `key`, and the path that was likely meant."""
        if len(self._problems) > 10 * MAX_PROBLEMS:  # guessing is slow, and few are shown
            return "remove it", None
        paths = _paths_by_name(self._root)
        leaf = name.rpartition(".")[2]
        if leaf in paths:
            outer = paths[leaf].rpartition(".")[0]
            place = f'indented under "{outer}:"' if outer else "at the top level"
            return f'"{leaf}" belongs {place}', paths[leaf]
        siblings = difflib.get_close_matches(name[:100], fields_of(section), 1, 0.7)
        if siblings:
            return f'did you mean "{siblings[0]}"?', f"{key}.{siblings[0]}".lstrip(".")
        cousins = difflib.get_close_matches(name[:100], paths, 1, 0.7)
        if cousins:
            return f'did you mean "{paths[cousins[0]]}"?', paths[cousins[0]]
        return _keys_in(section), None


def _keys_in(section: type[Section]) -> str:
    return f"the keys here are {', '.join(fields_of(section))}"


@cache
def _paths_by_name(root: type[Section]) -> dict[str, str]:
    """The path of each key in the first two levels."""
    paths = {name: name for name in fields_of(root)}
    for outer, hint in fields_of(root).items():
        if _is_section(hint):
            paths |= {inner: f"{outer}.{inner}" for inner in fields_of(hint)}
    return paths


def _is_section(hint: Any) -> bool:
    return isinstance(hint, type) and issubclass(hint, Section)


def _is_blank(node: YamlNode) -> bool:
    return node.is_null or (node.text is not None and not node.text.strip())


def _is_single(hint: Any) -> bool:
    return hint is bool or get_origin(hint) in (Annotated, Literal)


def _may_be_named(name: YamlNode, child: YamlNode, is_first_on_its_line: bool) -> bool:
    """Of a key that the user chooses. It may have taken in its value, or be the rest of one."""
    if not name.is_private:
        return ":" not in (name.text or "")
    is_a_word = re.fullmatch(r"[\w.-]+", name.text or "") is not None
    return is_a_word and is_first_on_its_line and not child.is_null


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


def read_flag(flag: str, text: str, hint: Any, outputs: Sequence[str] = ()) -> Any:
    """A value from the command line, read as it would be from a file."""
    binder = Binder("", outputs)
    value = binder.value(YamlNode(1, text), hint, flag)
    if value == ():
        binder.problem(flag, "is empty")
    binder.raise_problems()
    return value
