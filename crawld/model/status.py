"""A job's progress, as `crawld status --json` and `/api/v1/jobs` give it."""

import msgspec

ENDED = ("finished", "failed", "cancelled")


class JobStatus(msgspec.Struct, frozen=True):
    job: str
    run: int
    state: str  # running, paused, stopping, sealing, or one of ENDED
    reason: str | None
    started_at: str | None
    finished_at: str | None
    last_success_at: str | None
    pending: int
    outcomes: dict[str, int]
    statuses: dict[str, int]
    skipped: dict[str, int]
    bytes: int
    output: str
    changes: dict[str, int] = {}
    links: dict[str, int] = {}
    removals_held: int = 0
    next_run_at: str | None = None
    problem: str | None = None  # what keeps this node from working on it

    @property
    def done(self) -> int:
        return sum(self.outcomes.values())
