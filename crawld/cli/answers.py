"""`crawld search`, `export --markdown` and `mcp`, which read only the jobs' `site.sqlite`."""

import re
from difflib import get_close_matches
from pathlib import Path

import click

from crawld.cli import inputs, views
from crawld.history import sites
from crawld.model.errors import Fatal, Invalid
from crawld.model.units import plural, printable
from crawld.runtime.extras import lack_of
from crawld.search import index, ranking

_MARKED = ".+?".join(map(re.escape, ranking.MARKS))


def search(output_dir: Path, job: str, query: str, limit: int, as_json: bool) -> None:
    options = [name for each in click.get_current_context().command.params for name in each.opts]
    for word in re.findall(r"(?<!\S)--\w+", query):
        if meant := get_close_matches(word, options, 1, 0.8):
            views.say(f"warning: {word} is taken as a word; did you mean {meant[0]}?", err=True)
    with sites.opened(inputs.job_folder(output_dir, job), index.CONTENTS) as db:
        hits = ranking.search(db, query, limit)
    if as_json:
        views.print_json(hits)
        return
    for hit in hits:
        is_repeated = hit.headings and hit.headings[0] in (hit.title or "")
        path = " > ".join(
            hit.headings if is_repeated or not hit.title else [hit.title, *hit.headings]
        )
        snippet = re.sub(
            _MARKED, lambda mark: click.style(mark[0], "green"), printable(hit.snippet)
        )
        lines = [
            click.style(printable(path or hit.page_url), bold=True),
            printable(hit.url),
            snippet,
        ]
        click.echo("\n" * (hit is not hits[0]) + "\n  ".join(filter(None, lines)))
    if not hits:
        views.say("No page has those words.", err=True)


def export_markdown(output_dir: Path, job: str, folder: Path, as_json: bool) -> None:
    from crawld.history import markdown_files

    if folder.exists() and not folder.is_dir():
        raise Invalid(f"{folder} is a file; with --markdown, give a folder")
    with sites.opened(inputs.job_folder(output_dir, job), ("markdown",)) as db:
        try:
            files = markdown_files.export(db, job, folder)
        except OSError as error:
            raise Fatal(f"cannot write {error.filename or folder}: {error.strerror}") from None
    if as_json:
        views.print_json([{"url": url, "path": str(folder / name)} for url, name in files.items()])
    else:
        views.say(f"{folder}: {plural(len(files), 'page')} of {job}")


def serve_mcp(output_dir: Path) -> None:
    if lack := lack_of("mcp"):
        raise Invalid(lack)
    import gc

    from crawld.mcp import tools

    gc.enable()
    tools.serve(output_dir)
