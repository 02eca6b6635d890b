"""A time limit for the odd call that runs outside any pool, where no manager watches."""

import gevent


def given(seconds: float) -> gevent.Timeout:
    """`with given(5): ...` leaves the block, without an error, once the time is up."""
    return gevent.Timeout(seconds, False)  # type: ignore[arg-type]
