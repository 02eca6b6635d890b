"""The sites that the benchmark crawls."""

import random
from collections.abc import Iterable
from pathlib import Path

PYTHON_MANUAL = Path("/usr/share/doc/python3.11/html")
PAGES = 5000
PAGE_SIZE = 25_000

_rng = random.Random(1)
_WORDS = ["".join(_rng.choices("etaoinshrdlucmfw", k=_rng.randint(2, 9))) for _ in range(5000)]


def page(title: str, navigation: Iterable[str], links: Iterable[str]) -> str:
    def words(count: int) -> str:
        return " ".join(_rng.choices(_WORDS, k=count))

    menu = "".join(f'<li class="nav-item"><a href="{to}">{words(2)}</a></li>' for to in navigation)
    html = f'<!DOCTYPE html><html lang="en"><head><meta charset="utf-8"><title>{title}</title>'
    html += f"</head><body><nav><ul>{menu}</ul></nav><main><h1>{title}</h1>"
    for to in links:
        html += f'<div class="item"><p>{words(20)} <a href="{to}">{words(3)}</a></p></div>\n'
    while len(html) < PAGE_SIZE - 200:
        html += f"<p>{words(30)} <em>{words(2)}</em> {words(25)}</p>\n"
    return f"{html}</main></body></html>"


def generate(root: Path) -> None:
    for name in ("generated", "chain", "scale", "large"):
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
