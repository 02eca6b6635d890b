"""Runs real daemons through kills, freezes and cut-offs, and checks their output and growth."""

import argparse
import json
import math
import shutil
import signal
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from tests.support.audits.checks import Failed
from tests.support.soak.soak import Soak
from tests.support.soak.stores import PostgresStore, SqliteStore

STORES = {"sqlite": SqliteStore, "postgres": PostgresStore}


def minutes(text):
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not 0 < value < math.inf:
        raise argparse.ArgumentTypeError(f'"{text}" is not a number above 0, such as 30 or 0.5')
    return value


def main():
    parser = argparse.ArgumentParser(prog="scripts/soak", description=__doc__)
    parser.add_argument(
        "minutes", metavar="MINUTES", type=minutes, help="how long the sites keep changing"
    )
    parser.add_argument(
        "--seed", metavar="N", type=int, default=1, help="for the random choices (default: 1)"
    )
    parser.add_argument("--database", choices=STORES, default="sqlite", help="(default: sqlite)")
    parser.add_argument("--nodes", type=int, choices=(1, 2, 3), default=1, help="(default: 1)")
    options = parser.parse_args()
    if options.nodes > 1 and options.database == "sqlite":
        parser.error("several nodes need --database postgres")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # leave no frozen daemon behind
    folder = Path(tempfile.mkdtemp(prefix="crawld-soak-"))
    with closing(STORES[options.database]()) as store:
        soak = Soak(folder, store, options.nodes, options.minutes * 60, options.seed)
        try:
            soak.run()
        except Failed as failure:
            sys.exit(f"soak failed: {failure}\nThe logs and the data are kept in {folder}")
        except KeyboardInterrupt:
            shutil.rmtree(folder)
            sys.exit("soak interrupted")
        finally:
            about = {"database": options.database, "nodes": options.nodes}
            print(json.dumps(about | soak.summary(), indent=2))
    shutil.rmtree(folder)


if __name__ == "__main__":
    main()
