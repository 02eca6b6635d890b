"""The daemon's settings. Once read, every path in them is absolute."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Literal

import msgspec

from crawld.model import values as v
from crawld.model.destinations import DestinationSettings
from crawld.model.keys import Internal, Section


class NodeSettings(Section, frozen=True):
    """How this node is known in a cluster."""

    name: v.Name | None = None
    labels: tuple[v.Label, ...] = ()


class FetcherPool(Section, frozen=True):
    """The workers that make requests."""

    size: Annotated[int, v.counts(1, 10_000)] = 200
    timeout: v.Timeout = 600.0


class ParserPool(Section, frozen=True):
    """The workers that read bodies, each with a child process."""

    size: Annotated[int, v.counts(1, 256)] | None = None
    timeout: v.Timeout = 20.0


class RendererPool(Section, frozen=True):
    """The workers that render pages, each in a tab of one browser."""

    size: Annotated[int, v.counts(1, 256)] = 2
    timeout: v.Timeout = 600.0


class Pools(Section, frozen=True):
    """Each pool's settings, under the pool's name."""

    fetcher: FetcherPool = FetcherPool()
    renderer: RendererPool = RendererPool()
    parser: ParserPool = ParserPool()


class BrowserSettings(Section, frozen=True):
    """The Chromium that renders pages."""

    path: v.Text | None = None
    sandbox: bool = True


class PolitenessSettings(Section, frozen=True):
    """Politeness that no job can pass."""

    min_delay: v.Duration = 0.0
    max_per_host: Annotated[int, v.counts(1, 10_000)] = 64
    hosts_per_address: Annotated[int, v.counts(1, 10_000)] | None = 8
    own_hosts: Annotated[tuple[str, ...], Internal] = ()  # for which crawld itself answers


class NetworkSettings(Section, frozen=True):
    """Which private addresses may be crawled, and which other authorities are trusted."""

    allow: tuple[v.Network, ...] = ()
    ca_file: v.Text | None = None


class Secret(Section, frozen=True):
    """Where a secret is read from, and which hosts may be sent it."""

    file: v.Text | None = None
    env: v.Text | None = None
    hosts: tuple[v.HostPattern, ...] = ()

    def __post_init__(self) -> None:
        if (self.file is None) == (self.env is None):
            raise ValueError("give either file or env")
        if not self.hosts:
            raise ValueError("give the hosts that may be sent this secret")

    def covers(self, host: str) -> bool:
        return is_among(host, self.hosts)


def is_among(host: str, patterns: Iterable[str]) -> bool:
    """Each pattern is like `a.example` or `*.a.example`."""
    return any(host == p or (p.startswith("*") and host.endswith(p[1:])) for p in patterns)


class Api(Section, frozen=True):
    """What guards the HTTP routes."""

    token_file: v.Text | None = None  # the consumers'
    admin_token_file: v.Text | None = None
    hosts: tuple[v.HostPattern, ...] = ()


class Log(Section, frozen=True):
    """What is logged, and in which form."""

    level: Literal["info", "warning", "error"] = "info"
    format: Literal["text", "json"] = "text"


class Settings(Section, frozen=True):
    """The settings file's keys. docs/settings.md says what each means."""

    data: v.Text = "./crawld-data"
    spool: v.Text | None = None
    output: v.Text | None = None
    profiles: v.Text | None = None
    plugins: dict[v.Label, v.PluginSource] = msgspec.field(default_factory=dict)
    database: v.DatabaseUrl | None = None
    listen: v.Listen | None = "127.0.0.1:19478"
    node: NodeSettings = NodeSettings()
    lease: Annotated[float, v.durations(1)] = 60.0
    pools: Pools = Pools()
    browser: BrowserSettings = BrowserSettings()
    politeness: PolitenessSettings = PolitenessSettings()
    network: NetworkSettings = NetworkSettings()
    secrets: dict[v.Text, Secret] = msgspec.field(default_factory=dict)
    destinations: dict[v.Label, DestinationSettings] = msgspec.field(default_factory=dict)
    api: Api = Api()
    log: Log = Log()
    segment_size: v.Size = 1_000_000_000
    min_free: v.SizeOrZero = 200_000_000

    @property
    def state_dir(self) -> Path:
        return Path(self.data, "state")

    @property
    def scratch_dir(self) -> Path:
        return self.state_dir / "tmp"

    @property
    def spool_dir(self) -> Path:
        return Path(self.spool or Path(self.data, "spool"))

    @property
    def output_dir(self) -> Path:
        return Path(self.output or Path(self.data, "out"))

    @property
    def control_socket(self) -> Path:
        return Path(self.data, "control.sock")


# The process is built around these; all others apply when the settings are reloaded.
FIXED = ("data", "spool", "output", "database", "listen", "node")
