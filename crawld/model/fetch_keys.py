"""The section `fetch` of a job, and which of its keys are credentials."""

from typing import Annotated, Literal

import msgspec

from crawld import __version__
from crawld.model import values as v
from crawld.model.keys import PlainKey, RecordKey, Section

# Any other header that a job sets is treated as a credential.
HARMLESS_HEADERS = frozenset(
    ("accept", "accept-encoding", "accept-language", "cache-control", "from", "host", "user-agent")
)


class Auth(Section, frozen=True):
    """The credentials for the seeds' origins."""

    user: Annotated[v.Template | None, RecordKey("For Basic authentication.")] = None
    password: Annotated[v.Password | None, RecordKey("For Basic authentication.")] = None
    bearer: Annotated[v.Template | None, RecordKey("A token, in place of user and password.")] = (
        None
    )

    def __post_init__(self) -> None:
        given = (self.user is not None, self.password is not None, self.bearer is not None)
        if given not in ((True, True, False), (False, False, True)):
            raise ValueError("give user and password, or bearer alone")


class Login(Section, frozen=True):
    """The form by which a run logs in."""

    url: Annotated[v.Url | None, RecordKey("The page that has the form.")] = None
    form: Annotated[
        v.Selector | None, PlainKey("The form. Default: the one that has the fields.")
    ] = None
    fields: Annotated[
        dict[v.Text, v.Password],
        RecordKey("What to fill in, by field name. May hold ${secret:NAME}."),
    ] = msgspec.field(default_factory=dict)
    logged_out: Annotated[
        v.Pattern | None, RecordKey("An RE2 pattern that a page has only without a session.")
    ] = None

    def __post_init__(self) -> None:
        if not self.url or not self.fields:
            raise ValueError("give the url of the page with the form, and the fields to fill in")


class Fetch(Section, frozen=True):
    """How a run makes its requests."""

    timeout: Annotated[v.Timeout, PlainKey("Wall clock, from DNS to the last byte.")] = 30.0
    retries: Annotated[
        int,
        v.counts(0, 100),
        PlainKey("Tries after the first, for network faults, 408, 429 and 5xx."),
    ] = 3
    max_outage: Annotated[
        v.Duration, PlainKey("How long to wait for a site that worked and went down.")
    ] = 900.0
    max_size: Annotated[v.Size, RecordKey("Where a body is cut, like 50MB.")] = 50_000_000
    max_redirects: Annotated[int, v.counts(0, 100), PlainKey("Hops in one chain.")] = 10
    user_agent: Annotated[v.Text, RecordKey("The User-Agent header.")] = f"crawld/{__version__}"
    headers: Annotated[
        dict[v.HeaderName, v.Template],
        RecordKey("Credentials go only to the seeds' origins. May hold ${secret:NAME}."),
    ] = msgspec.field(default_factory=dict)
    auth: Annotated[
        Auth | None, PlainKey("Sent only to the seeds' origins. May hold ${secret:NAME}.")
    ] = None
    login: Annotated[Login | None, RecordKey("A form to log in by, again as sessions expire.")] = (
        None
    )
    cookies: Annotated[
        Literal["seeds", "all", "none"],
        RecordKey("Whose cookies a run keeps; seeds includes the login's."),
    ] = "seeds"
    proxy: Annotated[v.Proxy | None, PlainKey("An http or https proxy.")] = None
    # A job that verifies must not reuse what was read unverified.
    verify_tls: Annotated[
        bool,
        RecordKey(
            "false takes any certificate from a site; refused for a job that has credentials."
        ),
    ] = True

    def __post_init__(self) -> None:
        if self.login and self.cookies == "none":
            raise ValueError("cookies: none would drop the session of login; remove one")
        if not self.verify_tls and self.has_credentials:
            exposed = ", ".join(self._credential_keys())
            raise ValueError(
                f"verify_tls: false would give {exposed} to anyone who poses as the"
                " site; put the site's certificate in network.ca_file in the settings instead"
            )

    @property
    def has_credentials(self) -> bool:
        """Whether a site may take it for someone with more rights than any visitor."""
        return bool(self.login or self.auth or (self.headers and self._credential_keys()))

    @property
    def has_session(self) -> bool:
        """Whether it has one that logging out would end: by its login, or by a given cookie."""
        return self.login is not None or self.gives_cookies

    @property
    def gives_cookies(self) -> bool:
        return "cookie" in map(str.lower, self.headers)

    def is_credential(self, header: str) -> bool:
        holds_secret = v.SECRET.search(self.headers[header]) is not None
        return holds_secret or header.lower() not in HARMLESS_HEADERS

    def _credential_keys(self) -> list[str]:
        keys = [f"headers.{name}" for name in self.headers if self.is_credential(name)]
        return keys + ["auth"] * bool(self.auth) + ["login"] * bool(self.login)

    def credentials(self) -> dict[str, str]:
        """What goes to the seeds' origins alone, by its key in the job file."""
        found = {f"fetch.headers.{name}": value for name, value in self.headers.items()}
        if self.auth:
            for name, value in msgspec.structs.asdict(self.auth).items():
                if value is not None:
                    found[f"fetch.auth.{name}"] = value
        return found
