"""Which pages a browser renders, and whether what it made of one counts."""

from crawld.model.http import Response
from crawld.model.loading import SOME_TEXT
from crawld.model.parsing import Parsed
from crawld.model.rendering import Rendering
from crawld.model.work import Kind, Result


def wants_rendering(result: Result) -> bool:
    parsed = result.parsed
    response = result.answer
    if not parsed or not parsed.shell or result.rendering or not isinstance(response, Response):
        return False
    is_page = result.task.kind in (Kind.SEED, Kind.PAGE) and 200 <= response.status < 300
    if not is_page or parsed.warning == "login" or parsed.logged_out:
        return False
    is_needed = parsed.shell.is_empty or parsed.shell.is_clickable or "#" in result.task.url
    return result.run.job.render.when == "always" or is_needed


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
    elif rendering and (lack := _lack_of(rendering, result.parsed, parsed)):
        rendering.problem = f"{lack} without {rendering.missed}"
    else:
        parsed.partial |= bool(result.rendered and result.rendered.is_partial)
        result.parsed = parsed


def _lack_of(rendering: Rendering, before: Parsed | None, after: Parsed) -> str | None:
    """How it shows that the page needed what it was not given."""
    if not rendering.missed or not before or not before.shell or not after.shell:
        return None
    plain, text = before.shell, after.shell.text
    if plain.is_empty and text <= plain.text and (text < SOME_TEXT or after.warning == "empty"):
        return "it stays empty"
    if after.notice == "failure":
        return "it shows an error"
    is_filled_in = plain.is_empty and text != plain.text
    if after.notice == "short" and rendering.lacks_data and is_filled_in:
        return "it shows only a notice"
    return None
