"""The part of the frontier that is in memory: leased hosts, and a few seconds' work for each.

It owns every lane. A claimed row is in its lane's hand until it is committed or put back, and
meanwhile it is in one place: the robots checker, its host's queue, the suspects, a fetch, or on its
way to the committer. Claims are not written down, so putting a row back loses nothing.
"""

from collections import Counter
from collections.abc import Callable, Container, Iterable
from dataclasses import dataclass

from gevent.event import Event

from crawld.frontier import rotation
from crawld.frontier.claim_size import MAX_UNCOMMITTED, claim_size, may_tag_along
from crawld.frontier.host import Host
from crawld.frontier.lane import ActiveRun, ClaimedUrl, Lane
from crawld.frontier.rules import Rules
from crawld.frontier.scheduling.scheduler import HostScheduler
from crawld.frontier.shared_fetches import SharedFetch, SharedFetches
from crawld.frontier.suspects import Suspects
from crawld.model.http import Failure, Request, Response
from crawld.model.policy import too_long
from crawld.model.robots import Robots
from crawld.model.settings import PolitenessSettings
from crawld.model.work import MAX_SIBLINGS, Claim, LaneRef, Lease, Run, Task, Want
from crawld.runtime.crash_log import CrashLog

LEAST_COST = 10  # a lane's claim takes the store as long as so many rows do
VISIT_STANDS_FOR = 60.0  # seconds


@dataclass(eq=False, repr=False)
class Frontier:
    """Nothing here blocks, so each method leaves the frontier whole."""

    politeness: PolitenessSettings
    crash_log: CrashLog
    suspects: Suspects
    _scheduler: HostScheduler
    _wake_feeder: Event

    def __post_init__(self) -> None:
        self.runs: dict[int, ActiveRun] = {}
        self.hosts: dict[str, Host] = {}
        self.visited: dict[str, Host] = {}  # those that subrequests have been to, leased or not
        self.lanes: dict[int, Lane] = {}
        self.want_hosts_for: set[int] = set()  # runs that may have work on hosts not leased
        self.fetches = SharedFetches()
        self._by_job: dict[str, ActiveRun] = {}
        self._needing_rows: set[Lane] = set()  # lanes that may want a claim

    # Runs

    def update_run(self, run: Run, foreign: bool, now: float) -> ActiveRun:
        active = self.runs.get(run.id)
        if not active:
            active = self.runs[run.id] = self._by_job[run.job.name] = ActiveRun(run, now)
        before = active.run
        active.run = run
        active.foreign = foreign
        if run.stopping and not before.stopping:
            self._detach(active.lanes)
        if _standing(run) != _standing(before):
            self._reconsider(active)
        return active

    def equip(self, active: ActiveRun, is_equipped: bool) -> None:
        """Say whether the run has all that it needs to make requests."""
        active.is_equipped = is_equipped
        self._reconsider(active)

    def block_output(self, runs: Container[int]) -> None:
        """Claim nothing for these runs, whose output cannot be written, and go on for the rest."""
        for run, active in self.runs.items():
            if active.output_blocked != (run in runs):
                active.output_blocked = run in runs
                self._reconsider(active)

    def drop_run(self, active: ActiveRun) -> None:
        del self.runs[active.run.id]
        if self._by_job.get(active.job.name) is active:
            del self._by_job[active.job.name]
        self._detach(active.lanes)
        for lane in list(active.lanes):
            self._drop_lane(lane)

    def reconfigure(self, politeness: PolitenessSettings) -> None:
        self.politeness = politeness
        for active in self.runs.values():
            self._reconsider(active)

    def run_of(self, job: str) -> ActiveRun | None:
        return self._by_job.get(job)

    def lanes_of(self, job: str) -> list[Lane]:
        active = self.run_of(job)
        return list(active.lanes) if active else []

    # Hosts

    def host_quotas(self) -> dict[int, int]:
        """How many more hosts to lease for some of the runs in `want_hosts_for`, which leave it."""
        wanted = self.want_hosts_for
        asking = [wanted.pop() for _ in range(min(len(wanted), rotation.LEASE_FOR_AT_ONCE))]
        if wanted:
            self._wake_feeder.set()
        quota = rotation.lane_quota(self.runs.values())
        runs = (self.runs[run] for run in sorted(asking) if run in self.runs)
        return {
            active.run.id: quota - len(active.lanes)
            for active in runs
            if active.claiming and len(active.lanes) < quota
        }

    def want_hosts(self, runs: Iterable[int]) -> None:
        self.want_hosts_for.update(runs)
        self._wake_feeder.set()

    def add_host(self, lease: Lease, now: float) -> None:
        host = self.visited.get(lease.host)
        if host:
            host.take_lease(lease, now)
        self.hosts[lease.host] = host or Host(lease, now)

    def visit(self, name: str, now: float) -> Host:
        """For a subrequest. Unless it is leased, it counts as having had a request just now."""
        if name not in self.visited:
            self.visited[name] = self.hosts.get(name) or Host(Lease(name, 0, 0.0, 0.0), now)
        return self.visited[name]

    def tidy(self, now: float) -> None:
        """Forget the visited hosts that have long been idle, and responses that no run can take."""
        for host in list(self.visited.values()):
            is_idle = not host.throttle.busy and host.throttle.ready_at() + VISIT_STANDS_FOR < now
            if is_idle and not host.is_in_use:
                del self.visited[host.name]
        oldest_run_at = min((active.seen_at for active in self.runs.values()), default=now)
        self.fetches.recent.evict(now, oldest_run_at)

    def part_with(self, host: Host, shun: float = 0.0) -> None:
        """Start nothing more on the host, so that it can be given back once all is committed."""
        host.leaving = shun
        for lane in host.lanes.values():
            self.unclaim(lane)

    def spare_hosts(self, now: float, tenure: float) -> list[Host]:
        """Hosts to give back: those with nothing to do soon, and those that must make room."""
        quota = rotation.lane_quota(self.runs.values())
        crowded = {active for active in self.runs.values() if len(active.lanes) >= quota}
        spare = []
        for host in self.hosts.values():
            if crowded and host.leaving is None:
                in_line_for = self._scheduler.in_line_for(host, now) or 0.0
                if rotation.should_make_room(host, crowded, now, tenure, in_line_for):
                    self.part_with(host)
            unwanted = host.leaving is not None or not host.lanes
            if unwanted and host.is_quiet:
                spare.append(host)
        return spare

    def drop_hosts(self, hosts: Iterable[Host]) -> None:
        """They are given back, or may be another node's by now."""
        dropped = list(hosts)
        self._detach({lane for host in dropped for lane in host.lanes.values()})
        for host in dropped:
            for lane in list(host.lanes.values()):
                self._drop_lane(lane)
            del self.hosts[host.name]

    def excuse(self, seconds: float) -> None:
        """The process stood still for so long, and did not wait that time for any site."""
        for lane in self.lanes.values():
            lane.outage.excuse(seconds)

    def census(self, now: float) -> Counter[str]:
        return Counter(self._scheduler.state_of(host, now) for host in self.hosts.values())

    # Claims, for the feeder

    def note_lanes(self, refs: Iterable[LaneRef], certain: bool = False) -> None:
        """Take in lanes that have work.

        `certain` is for our own commits: a claim may have seen their versions while it still
        had to pass over their rows.
        """
        for ref in refs:
            lane = self.lanes.get(ref.id)
            active = self.runs.get(ref.run)
            if lane:
                if certain or ref.version > lane.version:
                    lane.version = max(lane.version, ref.version)
                    self.expect_rows(lane)
            elif active and not active.claiming:
                continue
            elif active and ref.host in self.hosts:
                self._add_lane(ref, active, self.hosts[ref.host])
            else:
                self.want_hosts([ref.run])

    def begin_claims(
        self, most: int, is_backed_up: Callable[[int], bool], now: float
    ) -> dict[Lane, Want]:
        """What to ask the store for, up to about `most` rows. Each must be ended.

        A run that is backed up gets nothing for now, and `tend` comes back to its lanes.
        """
        limits: dict[Lane, int] = {}
        while self._needing_rows and most > 0:
            lane = self._needing_rows.pop()
            limit = claim_size(lane, len(self.lanes), now)
            if not limit or is_backed_up(lane.ref.run):
                continue
            limits[lane] = limit
            most -= max(limit, LEAST_COST)
            if len(lane.host.lanes) > MAX_SIBLINGS:
                continue
            for sibling in lane.host.lanes.values():
                if sibling.ref.origin == lane.ref.origin and may_tag_along(sibling):
                    limits.setdefault(sibling, 0)
        if self._needing_rows:
            self._wake_feeder.set()
        return {lane: lane.begin_claim(limit, now) for lane, limit in limits.items()}

    def expect_rows(self, lane: Lane) -> None:
        """The store may have rows for it, as after a claim that has failed."""
        lane.expect_rows()
        self._needs_rows(lane)

    def end_claim(self, lane: Lane, claim: Claim, now: float) -> list[ClaimedUrl]:
        """Returns the rows that are now in hand. The caller must find each its place."""
        if not self.has(lane):
            return []
        lane.end_claim(claim, now)
        if claim.robots:
            lane.host.reconsider(lane, self.politeness)
        # The run may have paused, or the site gone down, while the store was asked.
        more_than_a_probe = lane.probing(now) and len(lane.in_hand) + len(claim.tasks) > 1
        if not lane.is_open or more_than_a_probe:
            self.expect_rows(lane)
            return []
        lane.in_hand.update(task.id for task in claim.tasks)
        if claim.needs_robots:
            self.expect_rows(lane)
        elif lane.more_at <= now:
            self._needs_rows(lane)
        return [ClaimedUrl(task, lane) for task in claim.tasks]

    def begin_robots_check(self, lane: Lane, rows: list[ClaimedUrl]) -> None:
        lane.being_checked = lane.being_checked + rows

    def end_robots_check(
        self, lane: Lane, rows: list[ClaimedUrl], crawl_delay: float | None
    ) -> bool:
        """False if the rows have been put back, or have been joined by more."""
        if lane.being_checked is not rows:
            return False
        lane.being_checked = []
        lane.rules = Rules(Robots(delay=crawl_delay))
        lane.host.reconsider(lane, self.politeness)
        self._needs_rows(lane)
        return True

    def tend(self, now: float) -> list[Lane]:
        """Wake the lanes whose time has come, and drop idle ones. Returns those that seem done."""
        spent = []
        few_lanes = len(self.lanes) < 100
        for lane in list(self.lanes.values()):
            claiming = lane.active_run.claiming
            if claiming and lane.more_at <= now:
                if few_lanes or lane.waiting <= 1:
                    self._needing_rows.add(lane)
            elif lane.in_hand:
                continue
            elif not claiming:
                self._drop_lane(lane)
            elif lane.empty:
                spent.append(lane)
        return spent

    def retire(self, lane: Lane, store_agrees: bool) -> None:
        if store_agrees and lane.empty and self.has(lane):
            self._drop_lane(lane)
        else:
            self.expect_rows(lane)

    def rows_in_hand(self) -> int:
        return sum(len(lane.in_hand) for lane in self.lanes.values())

    def has(self, lane: Lane) -> bool:
        return self.lanes.get(lane.ref.id) is lane

    # Rows, for the dispatcher

    def enqueue(self, claimed: ClaimedUrl, request: Request) -> None:
        """The caller schedules its host."""
        lane = claimed.lane
        lane.places[claimed.task.id] = lane.host.waiting.add(request, claimed)

    def dequeue(self, host: Host, now: float) -> tuple[Request, list[ClaimedUrl]]:
        """The host's oldest request, with every row that waits for the same."""
        request, rows = host.waiting.take()
        host.rows_go_next = False
        for task, lane in rows:
            del lane.places[task.id]
            if claim_size(lane, len(self.lanes), now):
                self._needs_rows(lane)
        return request, rows

    def is_about_to_fetch(self, now: float) -> bool:
        return self._scheduler.is_about_to_start(now)

    @property
    def is_still(self) -> bool:
        """Nothing is being fetched, and no result has yet to be committed."""
        return self.fetches.empty and self.crash_log.empty

    def take_up(self, task: Task) -> None:
        """Work on the row begins, so that a crash may be its fault."""
        self.crash_log.enter(task.id)

    def learn_of_host(self, fetch: SharedFetch, answer: Response | Failure, now: float) -> None:
        host = fetch.grant.host
        guests = (each.subrequest.run.job for each in fetch.subrequests)
        wait = host.learn(fetch.grant.permit, answer, now, guests)
        for lane in host.lanes.values() if wait else ():
            if too_long(wait, lane.job):
                self.unclaim(lane)

    def learn_of_outage(self, claimed: ClaimedUrl, answer: Response | Failure, now: float) -> bool:
        """Says whether the site is down, which excuses the answer."""
        task, lane = claimed
        was_down = lane.is_down
        excused = lane.outage.observe(task, answer, lane.job.fetch, now)
        if lane.is_down != was_down:
            self.unclaim(lane)
        return excused

    def unclaim(self, lane: Lane) -> None:
        """Put back the lane's waiting rows, so that they are claimed and judged afresh."""
        rows = self.suspects.release(lane)
        rows += map(lane.host.waiting.remove, lane.places.values())
        rows += lane.being_checked
        lane.places.clear()
        lane.being_checked = []
        for claimed in rows:
            self.put_back(claimed)
        self.expect_rows(lane)

    def put_back(self, claimed: ClaimedUrl) -> None:
        task, lane = claimed
        self.set_aside(task)
        lane.in_hand.discard(task.id)
        self.expect_rows(lane)

    # Results, for the parser and the committer

    def set_aside(self, task: Task) -> None:
        """Nothing is being done with the row, so that no crash can be its fault."""
        self.crash_log.leave(task.id)
        self.suspects.end_trial(task)

    def committed(self, task: Task) -> None:
        self.set_aside(task)
        lane = self.lanes.get(task.lane)
        if lane and lane.host.token == task.token:
            lane.in_hand.discard(task.id)
            if lane.is_down or len(lane.in_hand) == MAX_UNCOMMITTED:
                self._needs_rows(lane)

    def dropped(self, task: Task) -> None:
        """Its result will not be committed, so its row may be pending still."""
        self.committed(task)
        if task.lane in self.lanes:
            self.expect_rows(self.lanes[task.lane])

    def _add_lane(self, ref: LaneRef, active: ActiveRun, host: Host) -> None:
        lane = Lane(ref, active, host)
        self.lanes[ref.id] = lane
        active.lanes.add(lane)
        host.add_lane(lane, self.politeness)
        self._needs_rows(lane)

    def _drop_lane(self, lane: Lane) -> None:
        self.unclaim(lane)
        host = lane.host
        del self.lanes[lane.ref.id]
        lane.active_run.lanes.discard(lane)
        self._needing_rows.discard(lane)
        host.remove_lane(lane, self.politeness)
        self._scheduler.schedule(host)

    def _reconsider(self, active: ActiveRun) -> None:
        for lane in active.lanes:
            self.unclaim(lane)
            lane.host.reconsider(lane, self.politeness)
            self._scheduler.schedule(lane.host)
        self.want_hosts([active.run.id])

    def _detach(self, lanes: Container[Lane]) -> None:
        for claimed in self.fetches.detach(lanes):
            self.put_back(claimed)

    def _needs_rows(self, lane: Lane) -> None:
        if self.has(lane):
            self._needing_rows.add(lane)
            self._wake_feeder.set()


def _standing(run: Run) -> tuple[int, bool, bool]:
    return run.edition, run.stopping, run.paused
