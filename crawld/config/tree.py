"""A job or settings file as a tree that remembers lines, with every scalar still text."""

import re
from dataclasses import dataclass, field

from crawld.model.units import format_size

MAX_SIZE = 32_000_000


@dataclass(slots=True)
class YamlNode:
    """A scalar, a list or a mapping; or null, if it is none of them."""

    line: int
    text: str | None = None
    items: list["YamlNode"] | None = None
    pairs: list[tuple["YamlNode", "YamlNode"]] | None = None
    is_private: bool = False  # a scalar that may be a credential, or a piece of one
    weight: int = field(default=1, repr=False)  # values in it, with aliases expanded
    height: int = field(default=0, repr=False)  # levels in it, likewise

    @property
    def is_null(self) -> bool:
        return self.text is None and self.items is None and self.pairs is None


class Malformed(Exception):
    """The file is not one that crawld reads."""

    def __init__(self, line: int, cause: str) -> None:
        super().__init__(cause)
        self.line = line


def text_of_file(data: bytes, form: str = "text", errors: str = "strict") -> str:
    """UTF-8, or what its byte-order mark says, with plain line ends. Raises Malformed."""
    import webencodings  # a bare URL needs no file

    not_utf8 = f"the file is not UTF-8 text; save it as {form}, in UTF-8"
    if len(data) > MAX_SIZE:
        raise Malformed(1, f"the file is larger than {format_size(MAX_SIZE)}; split it")
    try:
        text: str = webencodings.decode(data, "utf-8", errors)[0]
    except UnicodeDecodeError as error:
        raise Malformed(error.object.count(b"\n", 0, error.start) + 1, not_utf8) from None
    if "\0" in text:
        raise Malformed(text.count("\n", 0, text.index("\0")) + 1, not_utf8)
    return re.sub(r"\r+\n?", "\n", text).rstrip("\x1a")


def read_documents(data: bytes) -> list[YamlNode]:
    """The documents in `data` that are not empty. Raises Malformed."""
    if not data:
        return []
    from crawld.config.yaml_reader import parse_yaml  # slow to load, and a bare URL needs no file

    return parse_yaml(data)
