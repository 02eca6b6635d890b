"""What a parser child is told of a job's plug-ins, and what comes of trying one."""

import msgspec


class Plugin(msgspec.Struct, frozen=True, array_like=True):
    """One entry of the settings' `plugins`."""

    name: str
    source: str  # MODULE:FUNCTION, or FILE.py:FUNCTION
    version: str  # a hash of its file
    time_limit: float  # seconds, for one page


class Trial(msgspec.Struct):
    """A plug-in's version, or else why it cannot be used."""

    version: str = ""
    error: str | None = None
