import re
from pathlib import Path

import pytest

from crawld.config.job_file import read_jobs
from crawld.config.settings_file import read_settings, shown
from crawld.model.errors import Invalid
from crawld.outputs.table import NAMES

HOOK = "kind: http, url: 'https://a.example/in?key=k'"


def settings(keys):
    secrets = "secrets: {other: {env: X, hosts: [b.example]}}"
    return read_settings(f"{secrets}\ndestinations:\n  d: {{{keys}}}".encode(), "s.yaml", Path())


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("url: 'https://a.example/'", "s.yaml:3: destinations.d: give its kind"),
        ("kind: opensearch, url: 'https://a.example:9200'", "must end in an index's name"),
        ("kind: opensearch, url: 'https://a.example/INDEX'", "in lower case"),
        ("kind: opensearch, url: 'https://u:p@a.example/x'", "put them in auth"),
        ("kind: s3, url: 'https://a.example/'", "like s3://bucket/prefix"),
        ("kind: s3, url: 's3://vault', batch: 5", "no effect"),
        (f"{HOOK}, endpoint: 'https://a.example'", "only for kind: s3"),
        (f"{HOOK}, auth: {{bearer: '${{secret:other}}'}}", "is not bound to a.example"),
    ],
)
def test_a_bad_destination_is_refused_with_its_cause(keys, message):
    with pytest.raises(Invalid, match=re.escape(message)):
        settings(keys)


def test_credentials_are_not_shown():
    given = settings(f"{HOOK}, auth: {{bearer: hush}}, headers: {{X-Key: hush}}")

    assert not re.search("hush|key=k", str(shown(given)))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("deliver: [e]", 'there is no destination "e"; the settings have d'),
        ("deliver: [d]", 'd takes the change feed; add "changes" to the outputs'),
        ("chunks: {}\ncontent: html", "chunks: needs content: markdown or text"),
        ("chunks: {}\noutputs: [warc]", "chunks: has no effect"),
        ("changes: {dedupe: content}", "changes: has no effect"),
        ("recrawl: {trust_lastmod: true}", "has no effect without a sitemap"),
    ],
)
def test_a_job_key_that_lacks_what_it_needs_is_refused(keys, message):
    with pytest.raises(Invalid, match=re.escape(message)):
        read_jobs(f"seeds: [a.example]\n{keys}".encode(), "j.yaml", settings(HOOK), NAMES)
