"""The entry point.

Nothing is monkey-patched: whatever runs on the hub uses gevent's own sockets and processes, and
libraries that block run on real threads.
"""

import gc


def main() -> None:
    gc.disable()  # until a process that lasts has loaded its code
    from crawld.cli import commands, remote  # noqa: F401 - they add themselves
    from crawld.cli.base import cli

    try:
        cli(prog_name="crawld")
    finally:
        gc.freeze()  # or the interpreter walks every object once more on its way out


if __name__ == "__main__":
    main()
