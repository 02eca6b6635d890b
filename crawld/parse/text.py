"""A page's text as a reader sees it: a line for each block, with preformatted text kept."""

from turbohtml import Element, Text

from crawld.parse import code_blocks, notation, tables

_CODE = "\ufdd0"  # a noncharacter, which stands for a code block while spaces are collapsed
# Blocks in a browser, which turbohtml would run together or mark.
_BLOCKS = ("form", "fieldset", "legend", "option", "center", "hgroup", "search")
_CONTROLS = ("button", "label", "select", "textarea")


def make_plain(root: Element) -> None:
    """What text and Markdown both need done to a tree from which the unseen has been taken."""
    notation.write_out(root)
    code_blocks.simplify(root)
    for tag in _BLOCKS:
        for node in root.select(tag):
            node.tag = "div"
    for tag in _CONTROLS:
        for node in root.select(tag):
            node.insert_before(Text(" "))
            node.insert_after(Text(" "))
    for node in root.select("ins"):
        before = node.previous_sibling
        if isinstance(before, Element) and before.tag in ("del", "s", "strike"):
            node.insert_before(Text(" "))


def text_of(root: Element) -> str:
    """Of a tree that has been made plain. It alters that, so call it last."""
    code = []
    for pre in root.select("pre"):
        code.append(pre.text)
        pre.tag = "div"
        pre.text = f"{_CODE}{len(code) - 1}"
    for table in root.select("table"):
        tables.as_lines(table)
    for tag in ("ol", "ul", "menu", "li"):
        for node in root.select(tag):
            node.tag = "div"
    for tag in ("del", "s", "strike"):  # an old price must not pass for the present one
        for node in root.select(tag):
            if node.text.strip():
                node.insert(0, Text("~~"))
                node.append(Text("~~"))
    lines = [" ".join(line.split()) for line in root.to_text().split("\n") if line]
    if code:
        marks = {f"{_CODE}{number}": text for number, text in enumerate(code)}
        lines = [marks.get(line, line) for line in lines]
    return "\n".join(filter(None, lines))
