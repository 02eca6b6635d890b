"""Hashes of a job, which tell whether what an earlier run learnt of a page still applies."""

import hashlib
from typing import Any

import msgspec

from crawld.model.job import Job
from crawld.model.keys import record_shapers

# Raise this when parsing changes what a page gives, so that pages are fetched and read afresh.
EXTRACTION_VERSION = 1


def signature_of(job: Job) -> str:
    """Covers each key that shapes a record, so that a 304 is trusted only under the same.

    A key counts only where a job sets it, so declaring a new one changes no job's signature.
    """
    defaults = dict(record_shapers(type(job)()))
    values = dict(record_shapers(job))
    first_keys = _take_first_keys(values)
    others = [(path, value) for path, value in values.items() if value != defaults.get(path)]
    return _hash([EXTRACTION_VERSION, *first_keys, *others])


def scope_hash_of(job: Job) -> str:
    """Covers what the job itself says of its scope, as opposed to where its seeds redirect."""
    return _hash((sorted(job.seeds), job.scope.mode, job.scope.include))


def _take_first_keys(values: dict[str, Any]) -> list[list[Any]]:
    """The keys that stored signatures have always covered, in the shape that they have there."""
    auth = {name: values.pop(f"fetch.auth.{name}", None) for name in ("user", "password", "bearer")}
    asking = [
        values.pop("fetch.user_agent"),
        values.pop("fetch.headers"),
        auth if any(value is not None for value in auth.values()) else None,
        values.pop("fetch.max_size"),
    ]
    reading = [
        values.pop("content"),
        {name: values.pop(f"extract.{name}") for name in ("main", "drop", "fields")},
        sorted(values.pop("outputs")),
        values.pop("scope.assets"),
        values.pop("scope.drop_params"),
    ]
    return [asking, reading]


def _hash(value: object) -> str:
    return hashlib.sha256(msgspec.json.encode(value)).hexdigest()[:16]
