"""Which hosts this node hands to other nodes. `crawld.store.sharing` works out the fair shares."""

from collections.abc import Iterable, Mapping, Sequence

from crawld.frontier.frontier import Frontier
from crawld.model.work import LaneRef

MAKE_WAY = 2.0  # seconds for another node to take a host that was given up for it


def shared_runs(frontier: Frontier) -> dict[int, Sequence[str]]:
    """The labels of each run that this node fetches for, and shares with whichever others can."""
    return {number: run.job.labels for number, run in frontier.runs.items() if run.fetching}


def shed_surplus(
    frontier: Frontier, surpluses: Mapping[int, int], now: float, lease: float
) -> None:
    """Part with so many hosts of each run, counting those that are on their way already."""
    leaving = sum(host.leaving is not None for host in frontier.hosts.values())
    for run, surplus in surpluses.items():
        for lane in list(frontier.runs[run].lanes):
            host = lane.host
            has_settled_in = now - host.leased_at > lease / 4
            if leaving < surplus and host.leaving is None and has_settled_in:
                frontier.part_with(host)
                leaving += 1


def make_way(frontier: Frontier, lanes: Iterable[LaneRef], now: float, lease: float) -> None:
    """Part with hosts on which a run waits that only other nodes may crawl."""
    for ref in lanes:
        active = frontier.runs.get(ref.run)
        host = frontier.hosts.get(ref.host)
        if not active or not host or host.leaving is not None:
            continue
        waits_for_another = active.foreign and not active.run.paused and not active.claiming
        if waits_for_another and now - host.leased_at > lease:
            frontier.part_with(host, MAKE_WAY)
