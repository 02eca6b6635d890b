"""The checks of a run's tables of items."""

import csv
import json

from tests.support.audits.checks import require, require_same
from tests.support.audits.pages import pages_among


def check_items(output, answers):
    """Each table has each item of these pages once, in JSONL and in CSV. Returns their number."""
    total = 0
    for kind in ("offers", "stock"):
        held = [
            item | {"page_url": url}
            for url, answer in pages_among(answers).items()
            for item in answer.items[kind]
        ]
        name = f"items-{kind}"
        require_same(map(_written, output.lines(f"{name}.jsonl")), map(_written, held), name)
        with open(output.path / f"{name}.csv", newline="") as file:
            rows = list(csv.DictReader(file))
        as_text = ({key: str(value) for key, value in item.items()} for item in held)
        require_same(map(_written, rows), map(_written, as_text), f"{name}.csv")
        counted = output.manifest["counts"]["items"][kind]
        require(counted == len(held), f"the manifest counts {counted} of {len(held)} {kind}")
        total += len(held)
    return total


def _written(item):
    return json.dumps(item, sort_keys=True)
