"""Which pages a browser renders, and whether what it made of one counts."""

from crawld.model.http import Response
from crawld.model.parsing import Parsed
from crawld.model.work import Kind, Result

SOME_TEXT = 50  # characters; more than a notice that the page is loading


def wants_rendering(result: Result) -> bool:
    parsed = result.parsed
    response = result.answer
    if not parsed or not parsed.shell or result.rendering or not isinstance(response, Response):
        return False
    is_page = result.task.kind in (Kind.SEED, Kind.PAGE) and 200 <= response.status < 300
    if not is_page or parsed.warning == "login" or parsed.logged_out:
        return False
    is_route = "#" in result.task.url
    return result.run.job.render.when == "always" or parsed.shell.is_empty or is_route


def has_nothing_new(result: Result) -> bool:
    """Whether it has been in the browser, and has come back without a document to read."""
    if not result.rendering:
        return False
    return not result.rendered or result.rendered.navigation is not None


def take_reading(result: Result, parsed: Parsed) -> None:
    """What the parser found becomes the result's, unless it is of a rendering that went wrong."""
    rendering = result.rendering
    if rendering and parsed.error:
        rendering.problem = f"its document cannot be read: {parsed.error}"
    elif rendering and rendering.missed and _has_stayed_empty(result.parsed, parsed):
        rendering.problem = f"it stays empty without {rendering.missed}"
    else:
        result.parsed = parsed


def _has_stayed_empty(before: Parsed | None, after: Parsed) -> bool:
    if not before or not before.shell or not after.shell:
        return False
    has_gained = after.shell.text > before.shell.text or after.shell.text >= SOME_TEXT
    return before.shell.is_empty and not has_gained
