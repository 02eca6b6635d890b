"""Writes a run as a WACZ file. The file gets its name only when it is whole."""

import hashlib
import itertools
import os
import sqlite3
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import msgspec

from crawld.files import durable, manifest
from crawld.model.errors import Fatal
from crawld.model.files import File, Manifest
from crawld.outputs.warc.export import copying
from crawld.outputs.warc.export.catalog import Catalog
from crawld.outputs.warc.export.indexes import Indexes
from crawld.outputs.warc.export.link_redirects import redirects_file
from crawld.outputs.warc.export.page_list import Page, PageList, SearchTexts
from crawld.outputs.warc.export.wacz import Wacz
from crawld.outputs.warc.index import INDEX
from crawld.outputs.warc.records import About

MOST_TEXT = 50_000_000  # characters in all pages together, which a browser must hold at once

# With `hasText`, ReplayWeb.page would search only the pages in the first megabyte of the file.
_PAGES_HEADER = {"format": "json-pages-1.0", "id": "pages", "title": "All Pages"}


class Exported(NamedTuple):
    """What a WACZ file holds."""

    pages: int
    captures: int
    shortened: int  # pages whose text is searched only in part


def export(folder: Path, run: Manifest, target: Path) -> Exported:
    """`folder` is the run's. Raises Fatal if the file would not replay, and OSError."""
    for file in _named(run, "*.warc.gz", INDEX, "pages-*.jsonl"):
        _verify(folder, file)
    with (
        tempfile.TemporaryDirectory(prefix=".crawld-export-", dir=target.parent) as scratch,
        closing(sqlite3.connect(Path(scratch, "catalog.db"))) as db,
        closing(Indexes(Path(scratch))) as index,
    ):
        catalog = Catalog(db, folder)
        _find_originals(catalog, folder, run)
        draft = Path(scratch, "draft")
        with open(draft, "wb") as out:
            with zipfile.ZipFile(out, "w") as zip_file:
                exported = _Export(folder, run, catalog, index).write(Wacz(zip_file))
            out.flush()
            os.fsync(out.fileno())
        durable.rename(draft, target)
        return exported


class _Export:
    def __init__(self, folder: Path, run: Manifest, catalog: Catalog, index: Indexes) -> None:
        self._folder = folder
        self._run = run
        self._catalog = catalog
        self._index = index
        self._warcs = [file.name for file in _named(run, "*.warc.gz")]
        self._first_page: Page | None = None
        self._page_count = 0
        self._texts = SearchTexts(catalog.most_pages, MOST_TEXT)

    def write(self, wacz: Wacz) -> Exported:
        catalog = self._catalog
        stem = f"{self._run.job}-{self._run.run:06}"
        for name in self._warcs:
            chunks = copying.own_file(self._folder / name, catalog.captured_in(name), self._index)
            wacz.add(f"archive/{name}", chunks)
        if catalog.has_originals:
            name = f"{stem}-earlier.warc.gz"
            chunks = copying.earlier_file(name, catalog.originals(), self._index)
            wacz.add(f"archive/{name}", chunks)
        captures = self._index.count
        wacz.add("pages/pages.jsonl", self._page_lines())
        if any(catalog.redirects()):
            name = f"{stem}-links.warc.gz"
            wacz.add(f"archive/{name}", redirects_file(name, catalog, self._index))
        self._index.write(wacz)
        wacz.finish(self._about())
        return Exported(self._page_count, captures, self._texts.shortened)

    def _page_lines(self) -> Iterator[bytes]:
        yield msgspec.json.encode(_PAGES_HEADER) + b"\n"
        for page in map(self._texts.of, self._pages()):
            self._first_page = self._first_page or page
            self._page_count += 1
            yield msgspec.json.encode(page) + b"\n"

    def _pages(self) -> Iterator[Page]:
        pages = PageList(self._catalog, About.read(self._folder / name for name in self._warcs))
        records = [self._folder / file.name for file in _named(self._run, "pages-*.jsonl")]
        if records:
            yield from pages.from_records(records)
        else:
            captured = itertools.chain.from_iterable(map(self._catalog.captured_in, self._warcs))
            yield from pages.from_responses(captured)
        yield from pages.from_linked_assets()

    def _about(self) -> dict[str, str]:
        run = self._run
        ending = f"{run.state} ({run.reason})" if run.reason else run.state
        about = {
            "title": f"{run.job}, run {run.run}",
            "description": f"The crawl began at {run.started_at}, and its state is {ending}.",
        }
        if self._first_page:
            about["mainPageUrl"] = self._first_page.url
            about["mainPageDate"] = self._first_page.ts
        return about


def _named(run: Manifest, *patterns: str) -> list[File]:
    return [file for file in run.files if any(map(Path(file.name).match, patterns))]


def _verify(folder: Path, file: File) -> None:
    path = folder / file.name
    try:
        with open(path, "rb") as content:
            digest = hashlib.file_digest(content, "sha256").hexdigest()
    except OSError as error:
        raise Fatal(f"cannot read {path}: {error.strerror}") from None
    if digest != file.sha256:
        raise Fatal(f"{path} is not as its manifest says; restore it from a backup")


def _find_originals(catalog: Catalog, folder: Path, run: Manifest) -> None:
    for number, earlier in sorted(manifest.run_folders(folder.parent).items(), reverse=True):
        if catalog.missing and number < run.run:
            try:
                catalog.look_in(earlier)
            except FileNotFoundError:  # it has no archive
                continue
            except (IndexError, ValueError):
                raise Fatal(f"{earlier / INDEX} is damaged; restore it from a backup") from None
    if catalog.missing:
        more = f" and {catalog.missing - 1:,} more" if catalog.missing > 1 else ""
        raise Fatal(
            f"run {run.run} would not replay: the earlier response of {catalog.first_missing()}"
            f"{more} is gone from {folder.parent}; restore the earlier runs, or export one that "
            "was made with --full"
        )
