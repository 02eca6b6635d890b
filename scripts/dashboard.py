#!/usr/bin/env python3
"""Writes the Grafana dashboard and its provisioning files: scripts/dashboard.py [FOLDER]

The folder defaults to etc/grafana/. The same script always gives the same bytes.
"""

import argparse
import itertools
import json
from pathlib import Path

import yaml
from grafana_foundation_sdk.builders import common, dashboard, prometheus, stat, timeseries
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models import common as kinds
from grafana_foundation_sdk.models import dashboard as models

Panel = stat.Panel | timeseries.Panel

SOURCE = kinds.DataSourceRef(type_val="prometheus", uid="${datasource}")
TARGET = 'job="crawld"'
NODE = 'instance=~"$instance"'
JOB = f'{NODE},job_name=~"$job_name"'
GRID_WIDTH = 24


def rate(series: str, by: str = "", where: str = NODE) -> str:
    grouping = f" by ({by}) " if by else ""
    return f"sum{grouping}(rate({series}{{{where}}}[$__rate_interval]))"


def total(series: str, by: str, where: str = NODE) -> str:
    return f"sum by ({by}) ({series}{{{where}}})"


def per_job(series: str) -> str:
    """A fact of the store, which must not be added up over the nodes that report it."""
    return f"max by (job_name) ({series}{{{JOB}}})"


def quantiles(histogram: str) -> dict[str, str]:
    buckets = rate(f"{histogram}_bucket", "le")
    return {f"p{n}": f"histogram_quantile({n / 100}, {buckets})" for n in (50, 90, 99)}


def query(expr: str, legend: str, ref: str = "A") -> prometheus.Dataquery:
    return prometheus.Dataquery().datasource(SOURCE).expr(expr).legend_format(legend).ref_id(ref)


def number(
    title: str, about: str, unit: str, expr: str, legend: str = "", red_from: float | None = None
) -> stat.Panel:
    steps = [models.Threshold(None, "text")]
    if red_from is not None:
        steps.append(models.Threshold(red_from, "red"))
    colours = dashboard.ThresholdsConfig().mode(models.ThresholdsMode.ABSOLUTE).steps(steps)
    text = kinds.BigValueTextMode.VALUE_AND_NAME if legend else kinds.BigValueTextMode.VALUE
    panel = stat.Panel().title(title).description(about).unit(unit).height(6 if legend else 4)
    panel.reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"])).thresholds(colours)
    panel.graph_mode(kinds.BigValueGraphMode.NONE).text_mode(text)
    return panel.with_target(query(expr, legend).instant())


def chart(
    title: str, about: str, unit: str, lines: dict[str, str], stacked: bool = False
) -> timeseries.Panel:
    """`lines` maps each legend to its query."""
    key = common.VizLegendOptions().show_legend(True).display_mode(kinds.LegendDisplayMode.LIST)
    panel = timeseries.Panel().title(title).description(about).unit(unit).min(0).height(8)
    panel.legend(key.placement(kinds.LegendPlacement.BOTTOM)).fill_opacity(40 if stacked else 8)
    panel.tooltip(common.VizTooltipOptions().mode(kinds.TooltipDisplayMode.MULTI))
    if stacked:
        panel.stacking(common.StackingConfig().mode(kinds.StackingMode.NORMAL))
    for index, (legend, expr) in enumerate(lines.items()):
        panel.with_target(query(expr, legend, chr(ord("A") + index)).range())
    return panel


def overview() -> list[list[Panel]]:
    def jobs(state: str) -> str:
        return f"sum({per_job(f'crawld_job_{state}')})"

    down = f"sum(1 - up{{{TARGET},{NODE}}})"
    pending = f"sum({per_job('crawld_urls_pending')})"
    refused = f"sum(max by (job_name, destination) (crawld_delivery_refused{{{JOB}}}))"
    stalest = f"min({per_job('crawld_job_freshness_ratio')})"
    outcomes = {"{{outcome}}": rate("crawld_urls_total", "outcome", JOB)}
    codes = {"{{code}}": rate("crawld_responses_total", "code")}
    received = {"received": rate("crawld_received_bytes_total")}
    cpu = {"{{instance}}": rate("process_cpu_seconds_total", "instance")}
    memory = {"{{instance}}": total("process_resident_memory_bytes", "instance")}
    lag = quantiles("crawld_event_loop_lag_seconds")
    return [
        [
            number("Daemons down", "Targets that cannot be scraped.", "none", down, red_from=1),
            number("Jobs running", "With a run under way, unpaused.", "none", jobs("running")),
            number("Jobs paused", "Waiting for `crawld resume`.", "none", jobs("paused")),
            number("Jobs failed", "Their last run failed.", "none", jobs("failed"), red_from=1),
            number("Pages refused", "By destinations.", "short", refused, red_from=1),
            number("Lowest freshness", "Of the jobs with a budget.", "percentunit", stalest),
            number("URLs pending", "Admitted, with no record yet.", "short", pending),
            number("Records", "Of any outcome.", "suffix:/s", rate("crawld_urls_total", "", JOB)),
        ],
        [
            chart("Records by outcome", "One record per URL.", "suffix:/s", outcomes, True),
            chart("Responses by status", "All jobs, with retries.", "reqps", codes, True),
            chart("Bandwidth", "All jobs, before decoding.", "Bps", received),
        ],
        [
            chart("CPU", "Of one core, without the parser children.", "percentunit", cpu),
            chart("Memory", "Resident, without the parser children.", "bytes", memory),
            chart("Event loop lag", "How late a timer fires.", "s", lag),
        ],
    ]


def jobs() -> list[list[Panel]]:
    name = "{{job_name}}"
    failed = rate("crawld_urls_total", "job_name", f'{JOB},outcome="failed"')
    tried = rate("crawld_urls_total", "job_name", f'{JOB},outcome=~"fetched|failed"')
    share = {name: f"{failed} / ({tried} > 0)"}
    records = {name: rate("crawld_urls_total", "job_name", JOB)}
    rendered = {name: rate("crawld_pages_rendered_total", "job_name", JOB)}
    pending = {name: per_job("crawld_urls_pending")}
    # Grafana's dates are in milliseconds.
    last = f"1000 * {per_job('crawld_job_last_success_timestamp_seconds')}"
    due = f"1000 * {per_job('crawld_job_next_run_timestamp_seconds')}"
    held = per_job("crawld_removals_held")
    warned = rate("crawld_page_warnings_total", "job_name, warning", JOB)
    warnings = {"{{job_name}}: {{warning}}": f"60 * {warned}"}
    unread = f"max by (job_name, group) (crawld_consumer_backlog{{{JOB}}})"
    unacknowledged = {"{{job_name}} for {{group}}": unread}
    broken = {name: per_job("crawld_links_broken")}
    fresh = {name: per_job("crawld_job_freshness_ratio")}
    files = f"round(sum by (result) (increase(crawld_spool_files_total{{{NODE}}}[$__range])))"
    backlog = f"max by (job_name, destination) (crawld_delivery_backlog{{{JOB}}})"
    route = "{{job_name}} to {{destination}}"
    refused = backlog.replace("_backlog", "_refused")
    failures = {"{{destination}}": f"60 * {rate('crawld_delivery_failures_total', 'destination')}"}
    unheard = {name: per_job("crawld_notify_failing")}
    items = {"{{job_name}}: {{item}}": rate("crawld_items_total", "job_name, item", JOB)}
    matches = rate("crawld_field_matches_total", "job_name, field", JOB)
    fields = {"{{job_name}}: {{field}}": matches}
    stopped = {
        "{{job_name}}: {{item}}": f"max by (job_name, item) (crawld_items_stopped{{{JOB}}})",
        "{{job_name}}: {{field}}": f"max by (job_name, field) (crawld_field_stopped{{{JOB}}})",
    }
    return [
        [
            chart("Records by job", "Of any outcome.", "suffix:/s", records),
            chart("Rendered by job", "Records that a browser made.", "suffix:/s", rendered),
            chart("Pending by job", "URLs that have no record yet.", "short", pending),
            chart("Failure rate", "Requested URLs with no whole response.", "percentunit", share),
        ],
        [
            number("Last success", "The newest finished run.", "dateTimeFromNow", last, name),
            number("Next run", "In the past while overdue.", "dateTimeFromNow", due, name),
            number("Removals held", "Waiting for `crawld approve`.", "short", held, name, 1),
            number("Spool files", "Taken in the time range.", "short", files, "{{result}}"),
        ],
        [
            chart(
                "Page warnings", "Records whose content is not the page.", "suffix:/min", warnings
            ),
            chart("Broken links", "In the newest finished run.", "short", broken),
            chart("Freshness", "Pages that are current, by estimate.", "percentunit", fresh),
        ],
        [
            chart("Items", "Rows that pages have given.", "suffix:/s", items),
            chart("Fields", "Pages or items in which each had a value.", "suffix:/s", fields),
            chart("Stopped", "1 if the last whole run no longer found it.", "short", stopped),
        ],
        [
            chart("Delivery backlog", "Lines of the feed, or files.", "short", {route: backlog}),
            chart("Refused pages", "A destination still lacks them.", "short", {route: refused}),
            chart("Delivery failures", "Failed tries, and refused pages.", "suffix:/min", failures),
        ],
        [
            chart("Notify failing", "1 while a manifest cannot be posted.", "short", unheard),
            chart("Consumer backlog", "Records not yet acknowledged.", "short", unacknowledged),
        ],
    ]


def pools() -> list[list[Panel]]:
    def states(pool: str) -> dict[str, str]:
        return {"{{state}}": total("crawld_workers", "state", f'{NODE},pool="{pool}"')}

    def a_minute(series: str) -> dict[str, str]:
        return {"{{pool}}": f"60 * {rate(series, 'pool')}"}

    about = "idle: no item. run: at work. wait: for room in the next queue, or for a permit."
    kills = a_minute("crawld_worker_kills_total")
    respawns = a_minute("crawld_worker_respawns_total")
    return [
        [
            chart("Fetchers", about, "short", states("fetcher"), True),
            chart("Renderers", about, "short", states("renderer"), True),
            chart("Parsers", about, "short", states("parser"), True),
        ],
        [
            chart("Kills", "Workers killed at their deadline.", "suffix:/min", kills),
            chart("Respawns", "Workers started in place of dead ones.", "suffix:/min", respawns),
        ],
    ]


def queues() -> list[list[Panel]]:
    depths = {"{{queue}}": total("crawld_queue_depth", "queue")}
    saved = {"coalesced": rate("crawld_requests_coalesced_total")}
    return [
        [
            chart("Queue depth", "A queue fills before the slowest stage.", "short", depths),
            chart("Coalesced requests", "Requests that another one answered.", "reqps", saved),
        ]
    ]


def hosts() -> list[list[Panel]]:
    states = {"{{state}}": total("crawld_hosts", "state")}
    times = quantiles("crawld_fetch_duration_seconds")
    lapsed = {"expired": f"60 * {rate('crawld_leases_expired_total')}"}
    return [
        [
            chart("Hosts by state", "The hosts that are leased.", "short", states, True),
            chart("Fetch duration", "From the permit to the last byte.", "s", times),
            chart("Expired leases", "Host leases that were not renewed.", "suffix:/min", lapsed),
        ]
    ]


def store() -> list[list[Panel]]:
    times = quantiles("crawld_commit_duration_seconds")
    commits = {"commits": rate("crawld_commit_duration_seconds_count")}
    busy = {"{{instance}}": rate("crawld_commit_duration_seconds_sum", "instance")}
    free = {"{{instance}}": total("crawld_disk_free_bytes", "instance")}
    return [
        [
            chart("Commit duration", "Writing, syncing and committing a batch.", "s", times),
            chart("Commits", "Batches committed.", "ops", commits),
            chart("Committer busy", "Share of the time spent on commits.", "percentunit", busy),
            chart("Free disk space", "The crawl pauses under min_free.", "decbytes", free),
        ]
    ]


ROWS = {
    "Overview": overview,
    "Jobs": jobs,
    "Pools": pools,
    "Queues": queues,
    "Hosts": hosts,
    "Store": store,
}


def variable(name: str, label: str, series: str) -> dashboard.QueryVariable:
    choice = dashboard.QueryVariable(name).label(label).datasource(SOURCE)
    choice.query(f"label_values({series}, {name})").sort(models.VariableSort.ALPHABETICAL_ASC)
    choice.refresh(models.VariableRefresh.ON_TIME_RANGE_CHANGED).multi(True).include_all(True)
    return choice.current(models.VariableOption(True, "All", "$__all"))


def build() -> models.Dashboard:
    board = dashboard.Dashboard("crawld").uid("crawld").tags(["crawld"]).refresh("30s")
    board.time("now-3h", "now").tooltip(models.DashboardCursorSync.CROSSHAIR)
    source = dashboard.DatasourceVariable("datasource").label("Data source").type("prometheus")
    board.with_variable(source)
    # "All" instances must stay a list: a wildcard would take in other programs' process_* and up.
    # The list comes from `up`, the one series that a daemon has even while it is down.
    board.with_variable(variable("instance", "Instance", f"up{{{TARGET}}}"))
    pending = f"crawld_urls_pending{{{NODE}}}"
    board.with_variable(variable("job_name", "Job", pending).all_value(".+"))
    ids = itertools.count(1)
    for title, lines in ROWS.items():
        board.with_row(dashboard.Row(title).id(next(ids)))
        for line in lines():
            for panel in line:
                panel.id(next(ids)).datasource(SOURCE).span(GRID_WIDTH // len(line))
                board.with_panel(panel)
    return board.build()


def as_json(board: models.Dashboard) -> str:
    data = json.loads(json.dumps(board, cls=JSONEncoder))
    for each in data["templating"]["list"]:
        for key in ("auto", "auto_count", "auto_min"):  # the SDK adds an interval variable's keys
            del each[key]
    return json.dumps(data, indent=2, sort_keys=True) + "\n"


def provisioning(**keys: object) -> str:
    text = yaml.safe_dump({"apiVersion": 1, **keys}, sort_keys=False)
    return f"# Written by scripts/dashboard.py.\n{text}"


def files() -> dict[str, str]:
    provider = {"name": "crawld", "type": "file", "options": {"path": "/etc/grafana/crawld"}}
    source = {
        "name": "crawld Prometheus",
        "uid": "crawld-prometheus",
        "type": "prometheus",
        "access": "proxy",
        "url": "http://127.0.0.1:9090",
        "jsonData": {"timeInterval": "15s"},  # the scrape interval, for $__rate_interval
    }
    return {
        "crawld/crawld.json": as_json(build()),
        "provisioning/dashboards/crawld.yaml": provisioning(providers=[provider]),
        "provisioning/datasources/crawld.yaml": provisioning(datasources=[source]),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description="Write the Grafana files.")
    default = Path(__file__).resolve().parents[1] / "etc" / "grafana"
    parser.add_argument("folder", nargs="?", type=Path, default=default)
    folder = parser.parse_args().folder
    for name, text in files().items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


if __name__ == "__main__":
    main()
