"""`crawld submit --wait`: follows runs that the daemon is working on."""

import time
from collections.abc import Mapping

import msgspec

from crawld.api import socket as control_socket
from crawld.cli import views
from crawld.cli.progress import progress
from crawld.model.errors import Fatal
from crawld.model.settings import Settings
from crawld.model.status import ENDED, JobStatus, exit_status

REFRESH = 0.25


def wait(settings: Settings, numbers: Mapping[str, int]) -> int:
    with progress() as show:
        while True:
            found = [_status(settings, job, number) for job, number in numbers.items()]
            runs = [run for run in found if run]
            if len(runs) == len(numbers) and all(run.state in ENDED for run in runs):
                break
            show(runs)
            time.sleep(REFRESH)
    for run in runs:
        views.summary(run)
    return exit_status(runs)


def _status(settings: Settings, job: str, number: int) -> JobStatus | None:
    """None while the run waits for the one before it to end."""
    for run in (number, number - 1, number):
        answer = control_socket.call(settings.control_socket, "status_of_run", job=job, run=run)
        status = msgspec.convert(answer, JobStatus) if answer else None
        if status and run == number:
            return status
        if status and status.state not in ENDED:
            return None
        if status:
            time.sleep(2)  # the next starts at the daemon's next sweep
    raise Fatal(f"run {number} of {job} was called off, or held by a pause, before it started")
