"""The ways of walking a tree that several readers share."""

from collections.abc import Callable, Collection, Iterable, Iterator

from turbohtml import Element, Node, Text

HEADINGS = ("h1", "h2", "h3", "h4", "h5", "h6")
ANY_HEADING = ",".join(HEADINGS)
MAIN = "main,[role=main]"

ByTag = dict[str, list[Element]]


def by_tag(root: Element, tags: Collection[str]) -> ByTag:
    """One walk for all, in the page's order. An element stays listed if it is later taken out."""
    found: ByTag = {tag: [] for tag in tags}
    for element in root.iter_elements(tags):
        found[element.tag].append(element)
    return found


def all_of(found: ByTag, tags: Collection[str]) -> list[Element]:
    return [element for tag in tags for element in found[tag]]


def outermost_in(root: Element, selector: str) -> list[Element]:
    return root.select(f":is({selector}):not(:is({selector}) *)")


def first_element(nodes: Iterable[Node]) -> Element | None:
    return next((node for node in nodes if isinstance(node, Element)), None)


def heading_before(node: Element) -> Element | None:
    before = first_element(node.previous_siblings)
    return before if before and before.matches(ANY_HEADING) else None


def texts_in(root: Element, skips: Callable[[Element], bool] = lambda _: False) -> Iterator[Text]:
    """Those that are not blank, outside the elements that it `skips`."""
    unread = [iter(root.children)]
    while unread:
        node = next(unread[-1], None)
        if node is None:
            unread.pop()
        elif isinstance(node, Text) and node.data.strip():
            yield node
        elif isinstance(node, Element) and not skips(node):
            unread.append(iter(node.children))
