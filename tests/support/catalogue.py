"""A German shop with paged cards, product pages, a cursor API and a button that loads more."""

import json
from urllib.parse import parse_qs, urlsplit

from tests.support.site import Reply

A_PAGE = 10

_LOAD_MORE = """<button class="more">Mehr laden</button><script>
let place = 0, button = document.querySelector('.more');
button.onclick = async () => {
  const html = await (await fetch('/more?from=' + (place += 3))).text();
  html ? document.querySelector('ul').insertAdjacentHTML('beforeend', html) : button.remove();
}</script>"""


def _euros(cents):
    return f"{cents // 100:,}".replace(",", ".") + (f",{cents % 100:02} €" if cents % 100 else " €")


class Catalogue:
    """The last eight products are only on `/sale`, behind its button."""

    def __init__(self, site, count=38):
        self._site = site
        self.cents = {n: 95_000 + 1250 * n for n in range(count)}
        site.default = self._answer

    def rows(self):
        """What each kind of item must have, without `page_url`."""
        cards = [
            {"name": f"Kanne {n}", "link": self._site.url(f"/p/{n}"), "price": cents / 100}
            | {"old_price": None if n % 3 else 2 * cents / 100}
            for n, cents in self.cents.items()
        ]
        details = [{"sku": f"K-{n}", "weight": n + 0.5} for n in self.cents]
        stock = [{"sku": f"K-{n}", "left": n % 7} for n in self.cents]
        return {"products": cards, "details": details, "stock": stock}

    def _cards(self, numbers):
        def card(n):
            old = "" if n % 3 else f"<del>{_euros(2 * self.cents[n])}</del> "
            prices = f"{old}<span class=price>{_euros(self.cents[n])}</span>"
            return f"<li class=card><h3><a href=/p/{n}>Kanne {n}</a></h3>{prices}"

        return "".join(map(card, numbers))

    def _answer(self, hit):
        _, _, path, query, _ = urlsplit(hit.path)
        start = int(next(iter(parse_qs(query).values()), ["0"])[0].removeprefix("c"))
        numbers = list(self.cents)
        listed, on_sale = numbers[:-8], numbers[-8:]
        if path == "/":
            more = f"<a href=/?from={start + A_PAGE}>Weiter</a>" * (start + A_PAGE < len(listed))
            cards = self._cards(listed[start : start + A_PAGE])
            return _page(f"<ul>{cards}</ul>{more} <a href=/sale>Angebote</a>")
        if path == "/sale":
            return _page(f"<ul>{self._cards(on_sale[:3])}</ul>{_LOAD_MORE}")
        if path == "/more":
            return Reply(body=self._cards(on_sale[start : start + 3]))
        if path.startswith("/p/"):
            data = json.dumps({"@type": "Product", "sku": f"K-{path[3:]}"})
            table = f"<table><tr><th>Gewicht<td>{path[3:]},5 kg</table>"
            about = "<p>Eine Kanne aus Steinzeug, von Hand gedreht und zweimal gebrannt.</p>" * 4
            return _page(f'<script type="application/ld+json">{data}</script>{about}{table}')
        if path == "/api/stock":
            some = [{"sku": f"K-{n}", "left": n % 7} for n in numbers[start : start + A_PAGE]]
            body = json.dumps({"items": some, "cursor": f"c{start + A_PAGE}" if some else None})
            return Reply(body=body, headers={"Content-Type": "application/json"})
        return Reply(404)


def _page(body):
    return Reply(body=f"<!doctype html><html lang=de><title>Kannen</title>{body}")
