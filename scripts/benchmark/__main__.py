"""Measures crawld and its peers against nginx on loopback, and prints the figures as JSON."""

import argparse
import contextlib
import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

from benchmark import (
    answers,
    applications,
    chart,
    cluster,
    cost,
    features,
    fresh,
    history,
    items,
    links,
    processes,
    quality,
    rendering,
    scale,
    scenarios,
    wcxb,
)
from benchmark.nginx import Nginx

PARTS = {
    "cost": cost.measure,
    "quality": quality.measure,
    "render": rendering.measure,
    "links": links.measure,
    "features": features.measure,
    "polite": scenarios.polite,
    "chain": scenarios.chain,
    "frontier": scenarios.frontier,
    "fresh": fresh.measure,
    "history": history.measure,
    "answers": answers.measure,
    "items": items.measure,
    "scale": scale.measure,
    "large": scenarios.large,
    "idle": scenarios.idle,
    "cores": scenarios.cores,
    "nodes": cluster.measure,
    "sites": lambda _, options: applications.measure(options),
}
CRAWLERS = [*cost.FLAGS, *cost.SCRIPTS, *cost.WGETS, quality.PEER, applications.NO_PROFILE]


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}")
    parser.add_argument("--runs", type=int, default=3, help="runs to take each median of")
    parser.add_argument(
        "--crawlers",
        type=lambda names: names.split(","),
        help="for `cost`, `quality` and `sites`: only these, with commas between: "
        + ", ".join(CRAWLERS),
    )
    parser.add_argument(
        "--site", action="append", choices=cost.SITES, help="for `cost`: only this; may be repeated"
    )
    parser.add_argument("--chart", type=Path, help="for `cost`: draw it in this SVG file")
    parser.add_argument(
        "--work", action="append", choices=scale.WORKS, help="for `scale`: only this"
    )
    parser.add_argument(
        "--form",
        action="append",
        choices=applications.SITES,
        metavar="FORM",
        help="for `sites`: only this; may be repeated: %(choices)s",
    )
    parser.add_argument(
        "--cap",
        type=int,
        default=applications.CAP,
        help="for `sites`: stop a crawler after this many requests; by default %(default)s",
    )
    parser.add_argument(
        "--max-pages", type=int, help="for `sites`: crawld's `limits.max_pages`, for a quick trial"
    )
    parser.add_argument(
        "--pages",
        type=int,
        action="append",
        help="for `fresh` and `history`: only a site of this size; may be repeated",
    )
    parser.add_argument("--peers", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--baseline", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if unknown := set(options.parts) - PARTS.keys():
        parser.error(f"no such part: {', '.join(unknown)}")
    known = list(CRAWLERS)
    if options.baseline:
        known += map(cost.baseline_name, cost.FLAGS)
    options.crawlers = options.crawlers or known
    if unknown := set(options.crawlers) - set(known):
        parser.error(f"no such crawler: {', '.join(unknown)}; there are: {', '.join(known)}")
    parts = options.parts or list(PARTS)
    if "quality" in parts or ("cost" in parts and cost.VARIED in (options.site or cost.SITES)):
        wcxb.path()  # fails now, rather than after the parts before it
    os.environ["PATH"] += ":/usr/sbin"
    needs_nginx = set(parts) != {"sites"}  # whose sites have servers of their own
    programs, packages = ["wget"], "wget"
    if needs_nginx:
        programs += ["nginx", "openssl", "wget2"]
        packages += " nginx libnginx-mod-http-echo openssl wget2 postgresql python3.11-doc"
    if not all(map(shutil.which, programs)) or len(processes.CORES) < 2:
        sys.exit(f"The benchmark needs two cores, and these Debian packages: {packages}")
    if "sites" in parts:
        applications.check(options)

    processes.prepare()
    results = {}
    with (
        tempfile.TemporaryDirectory() as folder,
        Nginx(Path(folder)) if needs_nginx else contextlib.nullcontext() as nginx,
    ):
        for part in parts:
            results[part] = PARTS[part](nginx, options)
            print(part, json.dumps(results[part]), file=sys.stderr)
    if options.chart and "cost" in results:
        options.chart.write_text(chart.draw(results["cost"]))
    print(json.dumps(results, indent=2))


main()
