"""The libraries that are installed only on request, and the command that installs each."""

import shlex
import sys
from importlib.util import find_spec

_MODULES = {"alert": "apprise", "mcp": "mcp", "postgres": "psycopg", "s3": "boto3"}


def lack_of(extra: str) -> str | None:
    """What to tell a user who needs it. None if it is installed."""
    if find_spec(_MODULES[extra]):
        return None
    from importlib.metadata import requires  # slow to load

    # Not `crawld[extra]`: where crawld came from may be gone, and PyPI does not have it.
    declared = (each.partition(";") for each in requires("crawld") or ())
    wanted = [library.strip() for library, _, when in declared if f'"{extra}"' in when]
    command = shlex.join([sys.executable, "-m", "pip", "install", *wanted])
    return f"crawld's extra {extra} is not installed; install it with: {command}"
