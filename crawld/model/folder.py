"""A folder that `crawld links` serves to itself, and how its URLs are named."""

from urllib.parse import unquote

import msgspec

from crawld.model.url import WEB, origin_of, path_of

INDEX_PAGE = "index.html"


class Folder(msgspec.Struct, frozen=True):
    """`root` has the path of `base`, so that links from the site's root work as they will there."""

    root: str  # the URL at which it is served
    base: str | None = None  # and that at which it will be published
    path: str = ""  # where it is, for people to read

    def has(self, url: str) -> bool:
        return url.startswith(self.root) or url == self.root.removesuffix("/")

    def is_beside(self, url: str) -> bool:
        """Whether it is on the folder's server but not in the folder, as a relative link may be."""
        return origin_of(url) == origin_of(self.root) and not self.has(url.partition("?")[0])

    def place(self, url: str) -> str:
        """Where a link leads: to the folder if it starts with `base`, else to the real site."""
        if not self.base or not url.startswith(WEB):
            return url
        served_at = origin_of(self.root)
        published_at = origin_of(self.base)
        origin = origin_of(url)
        if origin != served_at and _site(origin) != _site(published_at):
            return url
        rest = url.removeprefix(origin)
        if self.has(served_at + path_of(url)):
            return served_at + rest
        return published_at + rest if origin == served_at else url

    def name_of(self, url: str) -> str:
        """Its path in the folder, like `/guide/a.html`. Any other URL stays as it is."""
        if not self.has(url):
            return url
        path, mark, fragment = url[len(self.root) :].partition("#")
        return f"/{unquote(path).replace('#', '%23')}{mark}{fragment}"

    def file_of(self, page: str) -> str:
        """Like `name_of`, but the file that one would edit."""
        return file_named(self.name_of(page)) if self.has(page) else page

    def spellings_of(self, url: str) -> list[str]:
        """All that a pattern might know it by."""
        if not self.has(url):
            return [url]
        rest = url[len(self.root) :]
        return [self.name_of(url), f"/{rest}", *([self.base + rest] if self.base else [])]


def file_named(name: str) -> str:
    """The file for what `Folder.name_of` gives."""
    file = name.replace("%23", "#")
    return file + INDEX_PAGE if file.endswith("/") else file


def _site(origin: str) -> str:
    return origin.partition("//")[2]
