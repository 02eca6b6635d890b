"""Runs the real daemon through kills, freezes and reloads, and checks its output and its growth."""

import argparse
import json
import math
import shutil
import signal
import sys
import tempfile
from pathlib import Path

from tests.support.soak.checks import Failed
from tests.support.soak.soak import Soak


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
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # leave no frozen daemon behind
    folder = Path(tempfile.mkdtemp(prefix="crawld-soak-"))
    soak = Soak(folder, options.minutes * 60, options.seed)
    try:
        soak.run()
    except Failed as failure:
        print(json.dumps(soak.summary(), indent=2))
        sys.exit(f"soak failed: {failure}\nThe daemon's log and data are kept in {folder}")
    except KeyboardInterrupt:
        shutil.rmtree(folder)
        sys.exit("soak interrupted")
    shutil.rmtree(folder)
    print(json.dumps(soak.summary(), indent=2))


if __name__ == "__main__":
    main()
