"""The settings and the keys of a job whose every output is checked."""

from tests.support.audits import plugin
from tests.support.audits.pages import ITEMS
from tests.support.audits.webhook import BATCH
from tests.support.program import job


def settings_for(webhook):
    return {
        "plugins": {name: f"{plugin.__file__}:read_{name}" for name in ("fields", "stock")},
        "destinations": {"hook": {"kind": "http", "url": webhook.url, "batch": BATCH}},
    }


def audited_job(*seeds, outputs=(), **keys):
    """One with `recrawl` has no items, since those cannot go with a budget."""
    outputs = ["jsonl", "warc", "changes", "sqlite", *outputs]
    plugins = ["fields"]
    if "recrawl" not in keys:
        outputs.append("items")
        plugins.append("stock")
        keys["extract"] = {"items": ITEMS}
    keys |= {"content": "text", "changes": {"max_removed": "100%"}, "deliver": ["hook"]}
    return job(*seeds, outputs=outputs, plugins=plugins, **keys)
