"""The job file's JSON Schema, made from the same annotations that the files are read by."""

from typing import Annotated, Any, Literal, get_args, get_origin

import msgspec

from crawld.config.binder import options_of
from crawld.model.job import Job
from crawld.model.keys import Section, fields_of

Schema = dict[str, Any]

_ABOUT = {
    "name": "The job's name, and its output folder's. Default: the file's stem.",
    "seeds": "Where to start.",
    "sitemaps": "true for those in robots.txt, else /sitemap.xml; or sitemap and feed URLs.",
    "scope": "Which links to follow.",
    "mode": "How far from a seed: its folder, its host, its registrable domain, or anywhere.",
    "include": "RE2 patterns; if there are any, one must match the URL.",
    "exclude": "RE2 patterns that keep a URL out.",
    "assets": "Also fetch images, scripts and styles, on any host.",
    "drop_params": "Query parameters to take out of URLs; * is a wildcard.",
    "limits": "When to stop early.",
    "max_depth": "Links to follow from a seed.",
    "max_pages": "URLs to admit.",
    "max_bytes": "Bytes to receive, like 10GB.",
    "max_time": "Time to crawl for, like 2h, not counting pauses or downtime.",
    "politeness": "How gently to treat each host.",
    "delay": "Time between requests to one host, like 500ms.",
    "per_host": "Requests at once to one host.",
    "robots": "Obey robots.txt and nofollow.",
    "max_wait": "A host that asks for a longer wait has its URLs blocked.",
    "fetch": "How to make requests.",
    "timeout": "Wall clock, from DNS to the last byte.",
    "retries": "Tries after the first, for network faults, 408, 429 and 5xx.",
    "max_outage": "How long to wait for a site that worked and went down.",
    "max_size": "Where a body is cut, like 50MB.",
    "max_redirects": "Hops in one chain.",
    "user_agent": "The User-Agent header.",
    "headers": "Sent only to the seeds' origins. May hold ${secret:NAME}.",
    "auth": "Sent only to the seeds' origins. May hold ${secret:NAME}.",
    "user": "For Basic authentication.",
    "password": "For Basic authentication.",
    "bearer": "A token, in place of user and password.",
    "proxy": "An http or https proxy.",
    "outputs": "The files that each run writes.",
    "content": "The body field of a record.",
    "extract": "What to take from a page, by CSS selectors.",
    "main": "The main content. Default: found by the page's landmarks.",
    "drop": "Parts to leave out.",
    "fields": "Values to record; a selector may end in @attribute.",
    "changes": "The change feed.",
    "max_removed": "Removals of a larger share of the pages wait for approval, like 20%.",
    "links": "The link report.",
    "external": "Check links to other sites too.",
    "fragments": "Check that #fragments have anchors.",
    "ignore": "RE2 patterns of URLs to leave out.",
    "schedule": "When to run again.",
    "cron": "Minute, hour, day, month and weekday.",
    "timezone": "For cron, like Europe/Paris. Default: UTC.",
    "every": "A fixed interval, like 6h.",
    "notify": "A URL that is POSTed the manifest when a run ends.",
    "keep_runs": "Delete the output of older runs than this many.",
    "labels": "Only nodes that have all of these crawl the job.",
    "priority": "The job's weight when jobs compete for fetchers.",
}


def job_schema() -> Schema:
    head = {"$schema": "http://json-schema.org/draft-07/schema#", "title": "A crawld job"}
    return head | _section(Job) | {"required": ["seeds"]}


def _section(section: type[Section]) -> Schema:
    properties = {}
    for field in msgspec.structs.fields(section):
        schema = {"description": _ABOUT[field.name]} | _schema(fields_of(section)[field.name])
        if field.default not in (msgspec.NODEFAULT, "") and not isinstance(field.default, Section):
            schema["default"] = field.default
        properties[field.name] = schema
    return {"type": "object", "properties": properties, "additionalProperties": False}


def _schema(hint: Any) -> Schema:
    origin, args = get_origin(hint), get_args(hint)
    if len(options := options_of(hint)) > 1:
        return {"anyOf": [_schema(option) for option in options]}
    if origin is Annotated:
        return {"type": list(args[1].json_types)}
    if origin is Literal:
        return {"enum": list(args)}
    if origin is tuple:  # a single item may stand without its list
        return {"anyOf": [{"type": "array", "items": _schema(args[0])}, _schema(args[0])]}
    if origin is dict:
        return {"type": "object", "additionalProperties": _schema(args[1])}
    if issubclass(hint, Section):
        return _section(hint)
    return {"type": "boolean" if hint is bool else "null"}
