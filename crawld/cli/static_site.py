"""Answers requests from a folder as a static host would, for `crawld links`. It needs no socket.

Each file has one URL, to which its other names redirect, so that it is read and reported once.
"""

import mimetypes
import os
from collections.abc import Collection, Iterator
from pathlib import Path
from urllib.parse import quote, unquote_to_bytes

from crawld.fetch.transport import Exchange
from crawld.fetch.wire import parse_head
from crawld.files.durable import read_range
from crawld.model.errors import Invalid
from crawld.model.folder import INDEX_PAGE
from crawld.model.http import FetchError, Request
from crawld.model.parsing import HTML_TYPES
from crawld.model.url import target_of

# A browser treats a page from loopback as secure. It gets no delay, and so is not 127.0.0.1.
HOST = "127.99.0.1"
ORIGIN = f"http://{HOST}"

_TYPES = mimetypes.MimeTypes().types_map[True] | {  # not the machine's own, which vary
    ".xhtml": "application/xhtml+xml",
    ".webmanifest": "application/manifest+json",
}
_NOT_OF_THE_SITE = ("node_modules", "crawld-data")
_WITH_LINKS = (*HTML_TYPES, "text/css", "image/svg+xml", "application/manifest+json")

Answer = tuple[str, dict[str, str], Iterator[bytes]]


class StaticSite:
    """The folder at `ORIGIN`."""

    def __init__(self, folder: Path, mount: str, for_browser: bool) -> None:
        """`mount` is the URL path of the folder. Only a browser is sent files without links.

        Even it gets none such as `.env`, since a page may run another site's script.
        """
        self.name = os.path.normpath(folder).rstrip("/")  # as the user gave it
        self._folder = os.path.join(folder.resolve(), "")  # paths are text, which is much faster
        self._mount = mount
        self._for_browser = for_browser

    def pages(self, leave_out: Collection[Path]) -> list[str]:
        """The URL path of each HTML file, but for those in folders that hold no site."""
        found: list[str] = []
        for parent, folders, files in os.walk(self._folder, onerror=_refuse):
            folders[:] = [
                name
                for name in sorted(folders)
                if not name.startswith(".") and name not in _NOT_OF_THE_SITE
                if Path(parent, name) not in leave_out
            ]
            paths = (os.path.join(parent, name) for name in sorted(files))
            pages = (path for path in paths if _type_of(path) in HTML_TYPES)
            found += map(self._url_of, filter(os.path.isfile, pages))
        return found

    def answer(self, request: Request) -> Exchange:
        status, headers, body = self._answer(target_of(request.url), request.method)
        if self._for_browser:  # a page may name its own scripts by their published URLs
            headers["Access-Control-Allow-Origin"] = "*"
        lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        return Exchange(parse_head(f"HTTP/1.1 {status}\r\n{lines}\r\n".encode()), body, b"", None)

    def _answer(self, target: str, method: str) -> Answer:
        path = self._file_for(target.partition("?")[0])
        if not path:
            return "404 Not Found", {}, iter(())
        if not os.path.realpath(path).startswith(self._folder) or not os.access(path, os.R_OK):
            return "403 Forbidden", {}, iter(())
        if target != self._url_of(path):
            return "301 Moved Permanently", {"Location": self._url_of(path)}, iter(())
        media_type = _type_of(path)
        headers = {"Content-Type": media_type}
        is_hidden = "/." in path[len(self._folder) - 1 :]
        is_private = is_hidden and not media_type.endswith("javascript")
        is_needed = media_type in _WITH_LINKS or (self._for_browser and not is_private)
        if method != "GET" or not is_needed or target == "/robots.txt":  # its rules do not count
            return "200 OK", headers, iter(())
        size = os.path.getsize(path)
        return "200 OK", headers | {"Content-Length": str(size)}, _contents(path, size)

    def _file_for(self, url_path: str) -> str | None:
        if not f"{url_path}/".startswith(self._mount):
            return None
        name = os.fsdecode(unquote_to_bytes(url_path[len(self._mount) :]))
        if ".." in name.split("/"):
            return None
        path = os.path.normpath(self._folder + name)
        is_folder = not name or name.endswith("/")
        names = [] if is_folder else [path, f"{path}.html"]
        return next(filter(os.path.isfile, [*names, os.path.join(path, INDEX_PAGE)]), None)

    def _url_of(self, path: str) -> str:
        name = os.fsencode(path.removeprefix(self._folder))
        url = self._mount + quote(name, safe="/@:!$&'()*+,=")
        return url.removesuffix(INDEX_PAGE) if os.path.basename(path) == INDEX_PAGE else url


def _contents(path: str, size: int) -> Iterator[bytes]:
    try:
        yield from read_range(Path(path), 0, size)
    except OSError as error:
        raise FetchError("incomplete", str(error.strerror)) from None


def _type_of(path: str) -> str:
    return _TYPES.get(os.path.splitext(path)[1].lower(), "application/octet-stream")


def _refuse(error: OSError) -> None:
    raise Invalid(f"{error.filename}: {error.strerror}")
