"""What a parser child is told of a job's plug-ins."""

import msgspec


class Plugin(msgspec.Struct, frozen=True, array_like=True):
    """One entry of the settings' `plugins`."""

    name: str
    source: str  # MODULE:FUNCTION, or FILE.py:FUNCTION
    version: str = ""  # a hash of its file
    time_limit: float = 10.0  # seconds, for one page
