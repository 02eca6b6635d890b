"""`crawld submit --wait`: follows runs that the daemon is working on."""

import time
from collections.abc import Mapping

import msgspec
from msgspec.structs import replace

from crawld.api import socket as control_socket
from crawld.cli import views
from crawld.cli.delivering import wait_for_deliveries
from crawld.cli.progress import progress
from crawld.model.errors import Fatal
from crawld.model.settings import Settings
from crawld.model.status import ENDED, JobStatus, exit_status

REFRESH = 0.25


def wait(settings: Settings, numbers: Mapping[str, int]) -> int:
    runs: dict[str, JobStatus] = {}
    unfinished = list(numbers)
    with progress() as show:
        while True:
            for job in unfinished:
                runs[job] = _follow(settings, job, numbers[job])
            unfinished = [job for job, run in runs.items() if run.state not in ENDED]
            if not unfinished:
                break
            show([run for run in runs.values() if run.state != "due"])
            time.sleep(REFRESH)

    def read_again() -> list[JobStatus]:
        for job, run in runs.items():
            if run.undelivered:
                runs[job] = _ask(settings, job, run.run) or replace(run, deliveries=[])
        return list(runs.values())

    wait_for_deliveries(read_again, _sleep)
    for run in runs.values():
        views.summary(run)
    return exit_status(list(runs.values()))


def _sleep(seconds: float) -> bool:
    time.sleep(seconds)
    return True


def _follow(settings: Settings, job: str, number: int) -> JobStatus:
    """Raises Fatal if the run will not start by itself."""
    status = _ask(settings, job, number)
    if not status:
        raise Fatal(f"run {number} of {job} was called off before it started")
    if status.state == "due" and status.paused:
        before = _ask(settings, job, number - 1)
        if not before or before.state in ENDED:
            raise Fatal(f"run {number} of {job} is held by a pause; `crawld resume` lets it start")
    return status


def _ask(settings: Settings, job: str, number: int) -> JobStatus | None:
    answer = control_socket.call(settings.control_socket, "status_of_run", job=job, run=number)
    return msgspec.convert(answer, JobStatus) if answer else None
