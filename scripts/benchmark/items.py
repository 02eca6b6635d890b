"""What rows from a shop's listings cost, in crawld and in a tuned Scrapy spider."""

import json
import random
import statistics
from argparse import Namespace
from pathlib import Path
from typing import Any

from benchmark.cost import PEERS
from benchmark.nginx import PORT, Nginx
from benchmark.processes import CRAWLD, Tree

SIZES = (10_000, 100_000)
A_PAGE = 50

_JOB = """
seeds: [{seed}]
politeness: {{delay: 0, per_host: 50}}
outputs: [items]
extract:
  items:
    products:
      each: li.card
      fields:
        name: h3
        link: a@href
        price: {{select: .price, type: number, required: true}}
        old_price: {{select: del, type: number}}
        tags: {{select: .tag, all: true}}
"""


def measure(nginx: Nginx, options: Namespace) -> dict[str, Any]:
    results = {}
    for size in SIZES:
        _generate(nginx.www / f"items{size}", size // A_PAGE)
        seed = f"http://127.0.0.1:{PORT}/items{size}/0.html"
        (job := nginx.www / "items.yaml").write_text(_JOB.format(seed=seed))
        commands = {
            "crawld": [CRAWLD, "run", job],
            "Scrapy tuned": [options.peers / "bin/python", PEERS / "items_with_scrapy.py", seed],
        }
        usages: dict[str, list[Any]] = {name: [] for name in commands}
        rows = []
        for name, command in list(commands.items()) * options.runs:
            folder = nginx.fresh()
            usages[name].append(Tree(command, folder).wait())
            lines = next(folder.rglob("items-products.jsonl")).read_text().splitlines()
            rows = [*rows[:1], sorted(map(json.loads, lines), key=lambda row: row["link"])]
            if len(lines) != size or rows[0] != rows[-1]:
                raise SystemExit(f"{name} wrote other rows")
        results[f"{size} items"] = {
            name: {
                "cpu_s": round(statistics.median(usage.cpu for usage in each), 2),
                "peak_mb": round(statistics.median(usage.peak_mb for usage in each)),
            }
            for name, each in usages.items()
        }
    return results


def _generate(folder: Path, pages: int) -> None:
    chance = random.Random(1)

    def euros() -> str:
        return f"{chance.randint(1, 3000):,}".replace(",", ".") + f",{chance.randrange(100):02} €"

    def card(number: int) -> str:
        old = f"<del>{euros()}</del> " * (chance.random() < 0.3)
        tags = "".join(f'<span class="tag">Sorte {n}</span>' for n in range(chance.randrange(4)))
        link = f'<a href="/products/{number}"><img src="/{number}.jpg" alt=""></a>'
        prices = f'<p>{old}<span class="price">{euros()}</span></p>'
        return f'<li class="card">{link}<h3>Kanne {number}</h3>{prices}<div>{tags}</div></li>\n'

    folder.mkdir()
    for page in range(pages):
        cards = "".join(map(card, range(page * A_PAGE, (page + 1) * A_PAGE)))
        others = (n for n in (page + 1, 2 * page + 1, 2 * page + 2) if n < pages)
        pager = "".join(f'<a href="{n}.html">{n}</a> ' for n in others)
        head = f'<!DOCTYPE html><html lang="de"><meta charset="utf-8"><title>Seite {page}</title>'
        (folder / f"{page}.html").write_text(f"{head}<ul>{cards}</ul><nav>{pager}</nav>")
