"""Keeps the jobs that schemathesis makes up from leading anywhere but to the test's own site."""

import os

import schemathesis

_WITH_URLS = {"sitemaps", "notify", "proxy", "login", "render", "scope", "links"}


def _tamed(value):
    if not isinstance(value, dict):
        return value
    return {key: _tamed(each) for key, each in value.items() if key not in _WITH_URLS}


@schemathesis.hook
def before_call(context, case, kwargs):
    if case.method == "PUT" and isinstance(case.body, dict):
        case.body = _tamed(case.body) | {"seeds": [os.environ["SEED"]]}
