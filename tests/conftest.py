import contextlib
import gc

import hypothesis
import pytest

pytest.register_assert_rewrite("tests.support")

from tests.support import outside  # noqa: E402
from tests.support.applications import NotInstalled  # noqa: E402
from tests.support.indexed import Indexed  # noqa: E402
from tests.support.postgres import Postgres  # noqa: E402
from tests.support.program import Crawld  # noqa: E402
from tests.support.site import Site  # noqa: E402

hypothesis.settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(hypothesis.HealthCheck),
)
hypothesis.settings.load_profile("seeded")


@pytest.fixture
def sites():
    """Makes sites. Each 127.0.0.x is a host of its own."""
    made = []

    def make(host="127.0.0.1", **options):
        made.append(Site(host, **options))
        return made[-1]

    yield make
    for each in made:
        each.stop()


@pytest.fixture
def site(sites):
    return sites()


@pytest.fixture
def application():
    """Opens real applications, as in `application(WordPress, private=True)`."""
    with contextlib.ExitStack() as opened:

        def make(product, **options):
            try:
                return opened.enter_context(product(**options))
            except NotInstalled as error:
                return outside.missing(error)

        yield make


@pytest.fixture
def crawld(tmp_path):
    program = Crawld(tmp_path / "crawld")
    yield program
    program.close()


@pytest.fixture
def indexed(tmp_path):
    made = Indexed(tmp_path)
    yield made
    made.db.close()


@pytest.fixture
def rare_collections():
    """Python frees no cycle unless it is asked to, which is nearly so in crawld's processes."""
    gc.collect()
    gc.disable()
    yield
    gc.enable()


@pytest.fixture(scope="session")
def postgres():
    server = Postgres()
    yield server
    server.close()


@pytest.fixture(params=["sqlite", "postgres"])
def database(request):
    """The `database` setting, for each kind in turn."""
    return request.getfixturevalue("postgres").new_database() if request.param != "sqlite" else None


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="only the tests that need no daemon")


def pytest_collection_modifyitems(config, items):
    # It has the longest test, and at the head of a worker's queue its servers start only once.
    items.sort(key=lambda item: item.path.name != "test_search_index.py")
    if config.getoption("quick"):
        config.hook.pytest_deselected(items=[item for item in items if _is_slow(item)])
        items[:] = [item for item in items if not _is_slow(item)]


def _is_slow(item):
    """Whether it starts crawld, a browser or a server that is not part of the tests."""
    parameters = getattr(item, "callspec", None)
    return bool(
        {"crawld", "application", "postgres"} & set(item.fixturenames)
        or (parameters and parameters.params.get("database") == "postgres")
        or (item.path.parent.name == "e2e" and item.path.name != "test_layout.py")
        or item.get_closest_marker("slow")
    )
