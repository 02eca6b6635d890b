"""Hashes of a job, which tell whether what an earlier run learnt of a page still applies."""

import hashlib

import msgspec

from crawld.model.job import Job
from crawld.model.keys import record_shapers

# Raise this when parsing changes what a page gives, so that pages are fetched and read afresh.
EXTRACTION_VERSION = 6


def signature_of(job: Job) -> str:
    """Covers each key that shapes a record, so that a 304 is trusted only under the same.

    A key counts only where a job sets it, so declaring a new one changes no job's signature.
    """
    defaults = dict(record_shapers(type(job)()))
    values = dict(record_shapers(job)) | {"outputs": tuple(sorted(job.outputs))}
    values["scope.assets"] = job.assets or None  # the same whether it is given or the default
    given = [(path, value) for path, value in values.items() if value != defaults.get(path)]
    if job.fetch.has_credentials and "warc" in job.outputs:
        given.append(("tokens", "hidden"))  # a 304 must not stand for a response that has them
    return _hash([EXTRACTION_VERSION, *sorted(given)])


def scope_hash_of(job: Job) -> str:
    """Covers what the job itself says of its scope, as opposed to where its seeds redirect."""
    return _hash((sorted(job.seeds), job.scope.mode, job.scope.include))


def _hash(value: object) -> str:
    return hashlib.sha256(msgspec.json.encode(value)).hexdigest()[:16]
