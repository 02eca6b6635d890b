"""Which pages a browser renders, and whether what it made of one counts."""

import re
from collections.abc import Iterable

from crawld.model.http import Response
from crawld.model.parsing import Parsed
from crawld.model.rendering import Rendering
from crawld.model.work import Kind, Result
from crawld.runtime.regex import regex

SOME_TEXT = 50  # characters; more than a notice that the page is loading
MOST_BESIDE_A_NOTICE = 40  # characters, as of a title
SITE_PARTS = ("nav", "header", "footer", "aside")  # a shell may have these already

_LOADING = (
    "(?:still |now |page is )?loading|please wait|one moment|just a moment|initiali[sz]ing"
    "|lädt|wird geladen|bitte warten|laden|chargement(?: en cours)?|cargando|carregando"
    "|caricamento(?: in corso)?|laddar|laster|indlæser|ladataan|ładowanie|načítání|yükleniyor"
    "|загрузка|завантаження|読み込み中|加载中|正在加载|載入中|로딩 ?중"
)
_NOTICE = regex(rf"\W*(?:(?:{_LOADING})[\W\d]*)+", re.I)
_CHECKS_THE_VISITOR = regex(
    r"(?:please wait,? (?:while )?)?(?:we(?: are|'re)? )?(?:check|verify)(?:ing)? (?:that |if )?"
    r"(?:your (?:browser|connection)|you(?: are|'re) (?:a |not a )?(?:human|robot|bot))"
    r"(?: before [^.]{0,60}(?:\.\w+){0,4})?\W*",
    re.I,
)
_TRAILS_OFF = regex(r"(?:\S+ ){0,3}\S+ ?(?:\.\.\.|…)")  # as one does in any language


def is_loading(texts: Iterable[str]) -> bool:
    """Whether these pieces of text say that the page is loading, and next to nothing else."""
    has_notice = False
    beside = 0
    for text in texts:
        if not (text := " ".join(text.split())):
            continue
        is_short = len(text) < SOME_TEXT
        if _CHECKS_THE_VISITOR.fullmatch(text) or (
            is_short
            and (_NOTICE.fullmatch(text) or (not has_notice and _TRAILS_OFF.fullmatch(text)))
        ):
            has_notice = True
        else:
            beside += len(text)
        if beside > MOST_BESIDE_A_NOTICE:
            return False
    return has_notice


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
