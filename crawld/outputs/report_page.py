"""What the outputs' HTML pages share: they need no other file, and text stays text in them."""

from functools import cache
from importlib import resources

import jinja2

from crawld.model.units import plural
from crawld.model.url import readable

_POLICY = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'"
_START = f"""<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{_POLICY}">
<meta name="referrer" content="no-referrer">
"""


@cache
def template(package: str, name: str) -> jinja2.Template:
    """The file has the page from its title on."""
    source = resources.files(package).joinpath(name).read_text("utf-8")
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters.update(readable=readable, number="{:,}".format, plural=plural)
    return environment.from_string(_START + source)
