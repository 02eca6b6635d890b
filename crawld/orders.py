"""What the control socket can be asked to do. Each order is stored before it is answered."""

import logging
from collections.abc import Callable
from typing import Any

from crawld.engine import Engine
from crawld.model.errors import Invalid
from crawld.model.units import quoted
from crawld.store import jobs, pages
from crawld.store.database import Tx

log = logging.getLogger(__name__)


class Orders:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._node = engine.node

    def commands(self) -> dict[str, Callable[..., Any]]:
        questions = {"status": self.status, "workers": self._engine.manager.workers}
        if self._node.only is not None:
            return questions  # a foreground run takes its orders from the keyboard
        orders = (self.trigger, self.remove, self.approve)
        return questions | {order.__name__: order for order in orders}

    def status(self) -> dict[str, Any]:
        return {"jobs": self._engine.jobs(), "problems": self._node.vitals.problems}

    def trigger(self, job: str, full: bool) -> str:
        return self._order(job, lambda tx: describe(jobs.trigger(tx, job, full)))

    def remove(self, job: str) -> str:
        def work(tx: Tx) -> str:
            cancelled = f", and run {run} cancelled" if (run := jobs.remove(tx, job)) else ""
            return f"removed{cancelled}; its output is kept"

        return self._order(job, work)

    def approve(self, job: str) -> str:
        def work(tx: Tx) -> str:
            if count := pages.approve(tx, job):
                return f"{count:,} removals approved; the next complete run's feed will have them"
            return "no removals are held back"

        return self._order(job, work)

    def _order(self, job: str, work: Callable[[Tx], str]) -> str:
        def checked(tx: Tx) -> str:
            if not jobs.exists(tx, job):
                raise Invalid(f"there is no job {quoted(job)}; `crawld status` lists the jobs")
            return work(tx)

        answer = f"{job}: {self._node.store.write(checked)}"
        self._engine.jobs_changed()
        log.info("%s", answer)
        return answer


def describe(accepted: jobs.Accepted) -> str:
    return {
        "started": "run {} started",
        "updated": "run {} is under way, and has the new scope, limits and politeness",
        "queued": "run {} starts when the one under way has ended",
        "scheduled": "stored; run {} waits for its schedule",
    }[accepted.action].format(accepted.run)
