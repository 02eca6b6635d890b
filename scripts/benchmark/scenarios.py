"""What crawld alone is measured on."""

import itertools
import json
import os
import shutil
import statistics
import subprocess
import time
import urllib.request
from argparse import Namespace
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from prometheus_client.parser import text_string_to_metric_families

from benchmark import cost
from benchmark.nginx import LATENCY, PORT, SLOW_PORT, Nginx
from benchmark.preload import preload
from benchmark.processes import CORES, CRAWLD, Tree
from crawld.api import socket as control

Figures = dict[str, float]

LISTEN = "127.0.0.1:19478"
FRONTIER_HOSTS = 20_000
FRONTIER_PAGES = 30_000


def polite(nginx: Nginx, options: Namespace) -> Figures:
    window = 18 * (1 + LATENCY)  # whole rounds, since the hosts start in step

    def once() -> Figures:
        seeds = [f"http://{host}:{SLOW_PORT}/generated/0.html" for host in hosts(500)]
        _run_job(nginx.fresh(), seeds=seeds, content="html", limits={"max_time": 25}).wait()
        hits = sorted(nginx.hits())
        steady = [hit for hit in hits if 3 <= hit.start - hits[0].start < 3 + window]
        by_host = itertools.groupby(sorted(hits, key=lambda hit: hit.host), lambda hit: hit.host)
        gaps = [b.start - a.end for _, each in by_host for a, b in itertools.pairwise(each)]
        rate = len(steady) / window
        limit = 500 / (1 + LATENCY)
        return {"pages_a_second": rate, "of_the_limit": rate / limit, "least_gap_s": min(gaps)}

    return _medians(options, once, worst={"least_gap_s": min})


def chain(nginx: Nginx, options: Namespace) -> Figures:
    def once() -> Figures:
        url = f"http://127.0.0.1:{PORT}/chain/0.html"
        usage = Tree([CRAWLD, "run", url, "--delay", "0"], nginx.fresh()).wait()
        assert len(nginx.pages()) == 500
        return {"ms_a_page_with_start_up": usage.wall / 500 * 1000}

    return _medians(options, once)


def frontier(nginx: Nginx, options: Namespace) -> dict[str, Figures]:
    folders = [f"http://{host}:{PORT}/scale/" for host in hosts(FRONTIER_HOSTS)]
    sizes = {each: nginx.www.with_name(f"frontier-{each}") for each in (10, 100)}
    for each, data in sizes.items():
        preload(data, folders, each)
    runs = [{each: _load(nginx, data) for each, data in sizes.items()} for _ in range(options.runs)]
    worst = dict.fromkeys(("metrics_ms", "status_ms", "lag_p99_under_ms"), max)
    return {
        f"{each * FRONTIER_HOSTS} waiting": summary([run[each] for run in runs], worst)
        for each in sizes
    }


def _load(nginx: Nginx, data: Path) -> Figures:
    """The daemon flat out on a preloaded frontier, while it is asked how it is doing."""
    folder = nginx.fresh()
    shutil.copytree(data, folder / "data")
    os.sync()
    daemon, scrapes, answers, commands, done = serve(folder), [], [], [], 0
    while done < FRONTIER_PAGES:
        time.sleep(1)
        took, samples = timed(metrics)
        scrapes.append(took)
        took, status = timed(lambda: control.call(folder / "data/control.sock", "status"))
        answers.append(took)
        done = status["jobs"][0]["outcomes"]["fetched"]
        cpu, peak = daemon.cpu(), daemon.peak_mb()
        commands.append(timed(lambda: _quietly("status", "--data", folder / "data"))[0])
    daemon.process.terminate()
    daemon.wait()
    return {
        "cpu_us_a_page": cpu / done * 1e6,
        "peak_mb": peak,
        "lag_p99_under_ms": lag_bound(samples, share=0.99) * 1000,
        "metrics_ms": max(scrapes),
        "status_ms": max(answers),
        "status_command_median_ms": statistics.median(commands),
    }


def large(nginx: Nginx, options: Namespace) -> Figures:
    noise = os.urandom(1_000_000)
    (nginx.www / "large/small.bin").write_bytes(noise[:1000])
    with open(nginx.www / "large/huge.bin", "wb") as file:
        file.writelines([noise] * 2000)

    def peak(name: str) -> float:
        folder, seed = nginx.fresh(), f"http://127.0.0.1:{PORT}/large/{name}"
        fetch = {"max_size": "3GB", "timeout": "5m"}
        usage = _run_job(folder, seeds=[seed], fetch=fetch, outputs=["warc"]).wait()
        [warc] = folder.glob("data/out/job/latest/*.warc.gz")
        assert warc.stat().st_size > (nginx.www / "large" / name).stat().st_size
        return usage.peak_mb

    return _medians(options, lambda: {"memory_rise_mb": peak("huge.bin") - peak("small.bin")})


def idle(nginx: Nginx, options: Namespace) -> Figures:
    def once() -> Figures:
        daemon = serve(nginx.fresh())
        time.sleep(1)
        before = daemon.cpu()
        time.sleep(10)
        share = (daemon.cpu() - before) / 10
        daemon.process.terminate()
        daemon.wait()
        return {"percent_of_a_core": share * 100, "help_ms": timed(lambda: _quietly("--help"))[0]}

    return _medians(options, once)


def cores(nginx: Nginx, options: Namespace) -> Figures:
    command = cost.crawld(cost.SITES["python"], "--content", "text")

    def once() -> Figures:
        one, two = (Tree(command, nginx.fresh(), c).wait().wall for c in (CORES[1:2], CORES[:2]))
        return {"one_core_s": one, "two_cores_s": two}

    return _medians(options, once)


def hosts(count: int) -> list[str]:
    return [f"127.1.{n // 250}.{n % 250 + 1}" for n in range(count)]


def _run_job(folder: Path, **job: Any) -> Tree:
    (folder / "job.yaml").write_text(json.dumps(job))
    return Tree([CRAWLD, "run", "job.yaml", "--data", "data"], folder)


def serve(folder: Path, cores: Sequence[int] = (), **extra: Any) -> Tree:
    settings = {"data": "data", "listen": LISTEN, "network": {"allow": ["127.0.0.0/8"]}}
    (folder / "crawld.yaml").write_text(json.dumps(settings | extra))
    daemon = Tree([CRAWLD, "serve", "--config", "crawld.yaml"], folder, cores)
    while " is ready" not in daemon.log.read_text():
        assert daemon.process.poll() is None, daemon.log.read_text()
        time.sleep(0.05)
    return daemon


def metrics() -> list[Any]:
    with urllib.request.urlopen(f"http://{LISTEN}/metrics") as response:
        families = text_string_to_metric_families(response.read().decode())
    return [sample for family in families for sample in family.samples]


def lag_bound(samples: list[Any], share: float) -> float:
    """The least bound of the lag histogram, in seconds, under which this share of it lies."""
    buckets = [s for s in samples if s.name == "crawld_event_loop_lag_seconds_bucket"]
    return next(float(s.labels["le"]) for s in buckets if s.value >= share * buckets[-1].value)


def _quietly(*args: Any) -> None:
    subprocess.run([CRAWLD, *args], stdout=subprocess.DEVNULL, check=True)


def timed(action: Callable[[], Any]) -> tuple[float, Any]:
    started = time.monotonic()
    result = action()
    return (time.monotonic() - started) * 1000, result


def _medians(options: Namespace, once: Callable[[], Figures], worst: Any = None) -> Figures:
    return summary([once() for _ in range(options.runs)], worst or {})


def summary(runs: list[Figures], worst: dict[str, Any]) -> Figures:
    """Each figure's median, or its worst where a single miss would matter."""
    return {
        name: round(worst.get(name, statistics.median)(run[name] for run in runs), 3)
        for name in runs[0]
    }
