"""The sites that the benchmark crawls."""

import random
from collections.abc import Iterable
from pathlib import Path

PYTHON_MANUAL = Path("/usr/share/doc/python3.11/html")
PAGES = 5000
PAGE_SIZE = 25_000
SMALL_PAGE_SIZE = 3000
DEAD_LINKS = 10
URLS_A_SITEMAP = 50_000

_rng = random.Random(1)
_WORDS = ["".join(_rng.choices("etaoinshrdlucmfw", k=_rng.randint(2, 9))) for _ in range(5000)]


def page(title: str, navigation: Iterable[str], links: Iterable[str], size: int = PAGE_SIZE) -> str:
    def words(count: int) -> str:
        return " ".join(_rng.choices(_WORDS, k=count))

    menu = "".join(f'<li class="nav-item"><a href="{to}">{words(2)}</a></li>' for to in navigation)
    html = f'<!DOCTYPE html><html lang="en"><head><meta charset="utf-8"><title>{title}</title>'
    html += f"</head><body><nav><ul>{menu}</ul></nav><main><h1>{title}</h1>"
    for to in links:
        html += f'<div class="item"><p>{words(20)} <a href="{to}">{words(3)}</a></p></div>\n'
    while len(html) < size - 200:
        html += f"<p>{words(30)} <em>{words(2)}</em> {words(25)}</p>\n"
    return f"{html}</main></body></html>"


def generate(root: Path) -> None:
    for name in ("generated", "chain", "scale", "large", "five"):
        (root / name).mkdir(parents=True)
    (root / "robots.txt").write_text("User-agent: *\nDisallow: /private/\n")
    (root / "python").symlink_to(PYTHON_MANUAL)
    navigation = [f"/generated/{n}.html" for n in range(20)]
    for n in range(PAGES):
        targets = [(2 * n + 1) % PAGES, (2 * n + 2) % PAGES, *_rng.sample(range(PAGES), 38)]
        links = [f"/generated/{target}.html" for target in targets]
        (root / f"generated/{n}.html").write_text(page(f"Page {n}", navigation, links))
    for n in range(500):
        links = [f"{n + 1}.html"] if n < 499 else []
        (root / f"chain/{n}.html").write_text(page(f"Link {n}", [], links))
    for n in range(100):  # both frontiers hold the first ten, so a page is the same work in each
        links = [f"/scale/{k % 10}.html#{k}" for k in range(60)]
        (root / f"scale/{n}.html").write_text(page(f"Page {n}", links[:20], links[20:]))
    for n in range(5):
        links = [f"{k}.html" for k in range(5)]
        (root / f"five/{n}.html").write_text(page(f"Page {n}", [], links, SMALL_PAGE_SIZE))
    (root / "listed.html").write_text(page("Listed", [], [], SMALL_PAGE_SIZE))
    rules = "".join(f"Disallow: /*/p{n}/*.x$\n" for n in range(20_000))
    (root / "large-robots.txt").write_text(f"User-agent: *\n{rules}Disallow: /*/4.html$\n")


def generate_tree(folder: Path, pages: int) -> None:
    """Small pages, each with links to up to ten more, and to the same dead ones."""
    folder.mkdir(exist_ok=True)
    dead = [f"dead{n}.html" for n in range(DEAD_LINKS)]
    for n in range(pages):
        children = [f"{child}.html" for child in range(10 * n + 1, min(10 * n + 11, pages))]
        (folder / f"{n}.html").write_text(page(f"Page {n}", dead, children, SMALL_PAGE_SIZE))


def generate_sitemaps(folder: Path, origin: str, urls: int) -> str:
    """Returns the URL of their index."""
    folder.mkdir(exist_ok=True)
    firsts = range(0, urls, URLS_A_SITEMAP)
    for first in firsts:
        numbers = range(first, min(first + URLS_A_SITEMAP, urls))
        listed = (listed_url(origin, n) for n in numbers)
        (folder / f"{first}.xml").write_text(_sitemap("urlset", "url", listed))
    base = f"{origin}/{folder.name}"
    sitemaps = (f"{base}/{first}.xml" for first in firsts)
    (folder / "index.xml").write_text(_sitemap("sitemapindex", "sitemap", sitemaps))
    return f"{base}/index.xml"


def listed_url(origin: str, number: int) -> str:
    return f"{origin}/listed/section{number % 100}/page-{number}"


def _sitemap(root: str, entry: str, urls: Iterable[str]) -> str:
    entries = "".join(f"<{entry}><loc>{url}</loc></{entry}>\n" for url in urls)
    return f'<{root} xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">\n{entries}</{root}>'
