"""Consumers that lease every job's records, and the account of which they have yet to get."""

import json
import threading
from collections import Counter

import requests

from tests.support.audits.checks import require
from tests.support.consumer import call
from tests.support.program import PATIENCE

GROUP = "soak"
TTL = 5
ABANDON_EVERY = 20  # leases, starting with the first


class Consumers:
    """One group. Records count as received only from a lease that is not abandoned."""

    def __init__(self, nodes, jobs):
        self.counts = Counter(leases=0, leased_records=0, abandoned_leases=0)
        self.abandoning = True
        self._daemons = nodes.daemons
        self._excuses = (503,) if nodes.store.can_be_cut_off else ()
        self._jobs = jobs
        self._lock = threading.Lock()
        # A record is in one of these from when it is published or received until it is both.
        self._published = set()
        self._received = set()

    def expect(self, job, records):
        with self._lock:
            self._published.update(_key(job, record) for record in records)
            self._strike_off()

    def owed(self):
        """The records that have been published and not received."""
        with self._lock:
            return sorted(self._published)

    def consume(self, place):
        """The turn of the consumer in this place: a lease from each job, on its own node."""
        daemon = self._daemons[place % len(self._daemons)]
        try:
            for job in self._jobs:
                self._consume(daemon, job)
        except requests.RequestException:
            pass  # the daemon has been killed or cut off, and what it gave is offered again

    def _consume(self, daemon, job):
        wanted = {"job": job, "group": GROUP, "ttl": TTL, "limit": 200}
        answer = self._post(daemon, "/leases", (200, 204), json=wanted)
        if answer.status_code == 204:
            return
        lease = answer.json()
        with self._lock:
            self.counts.update(leases=1, leased_records=len(lease["records"]))
            if self.abandoning and self.counts["leases"] % ABANDON_EVERY == 1:
                self.counts["abandoned_leases"] += 1
                return
            self._received.update(_key(job, record) for record in lease["records"])
            self._strike_off()
        self._post(daemon, f"/leases/{lease['id']}/ack", (200, 409))  # it may lapse in a freeze

    def _post(self, daemon, path, statuses, **options):
        if not daemon.is_up:  # its old port may be another program's by now
            raise requests.ConnectionError
        answer = call(daemon.crawld, path, timeout=PATIENCE, **options)
        status = answer.status_code
        if status in self._excuses:
            raise requests.ConnectionError
        require(status in statuses, f"POST {path} gave a consumer {status}: {answer.text}")
        return answer

    def _strike_off(self):
        both = self._published & self._received
        self._published -= both
        self._received -= both


def _key(job, record):
    """A removal has no run, but no URL is removed twice."""
    return job, record.get("run", 0), record["url"], hash(json.dumps(record, sort_keys=True))
