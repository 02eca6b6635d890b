"""crawld works once it is installed, away from its checkout.

Nothing is downloaded: each new environment borrows the dependencies and build tools of this one.
"""

import configparser
import os
import shutil
import site as python_site
import subprocess
import sys
import venv
from importlib.metadata import distributions
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from tests.support import outside
from tests.support.site import page

ROOT = Path(__file__).parents[2]
OFFLINE = ("--no-index", "--no-deps", "--no-build-isolation", "--no-cache-dir")


def call(*command, cwd):
    # Git's variables, which a hook sets, would point it at the checkout's own repository.
    env = {k: v for k, v in os.environ.items() if not k.startswith(("GIT_", "PYTHONPATH"))}
    env |= {"GIT_CONFIG_GLOBAL": os.devnull, "PIP_DISABLE_PIP_VERSION_CHECK": "1"}
    done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def source(tmp_path):
    """A copy of the working files, so that building leaves nothing in the checkout."""
    copy = tmp_path / "source"
    shutil.copytree(ROOT / "crawld", copy / "crawld", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("setup.cfg", "pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, copy)
    return copy


@pytest.fixture
def python(tmp_path):
    if not any(Version(d.version) >= Version("70.1") for d in distributions(name="setuptools")):
        outside.missing("setuptools 70.1 or later, to build without downloading")
    venv.create(tmp_path / "venv", symlinks=True)
    [packages] = tmp_path.glob("venv/lib/python*/site-packages")
    (packages / "borrowed.pth").write_text("\n".join(python_site.getsitepackages()))
    return tmp_path / "venv/bin/python"


def as_wheel(source, python):
    """By way of an sdist, as a release is built."""
    call(python, "-m", "build", "--no-isolation", cwd=source)
    [wheel] = source.glob("dist/*.whl")
    return wheel


def as_git_url(source, python):
    git = (outside.program("git"), "-c", "user.name=test", "-c", "user.email=test@example.org")
    for args in (["init"], ["add", "."], ["commit", "-m", "Add crawld"]):
        call(*git, *args, cwd=source)
    return f"git+{source.as_uri()}"


@pytest.mark.parametrize("package", [as_wheel, as_git_url])
def test_an_installed_crawld_crawls_from_another_folder(package, source, python, crawld, site):
    site["/"] = page("/a", title="Home")
    site["/a"] = page(title="A")
    install = (python, "-m", "pip", "install", "--ignore-installed", *OFFLINE)
    call(*install, package(source, python), cwd=crawld.root)
    shutil.rmtree(source)
    crawld.command = [python.with_name("crawld")]
    crawld.env.pop("PYTHONPATH", None)

    crawld("run", site.url(), "--name", "job", "--delay", "0", "--outputs", "jsonl,warc")

    imported = call(python, "-c", "import crawld; print(crawld.__file__)", cwd=crawld.root)
    assert Path(imported.strip()).is_relative_to(python.parents[1])
    output = crawld.output()
    assert {path: record["title"] for path, record in output.pages.items()} == {
        "/": "Home",
        "/a": "A",
    }
    assert output.warcs


@pytest.mark.parametrize(
    ("module", "settings", "command", "library"),
    [
        ("mcp", "{}", "mcp", "'mcp>="),
        ("psycopg", "database: postgresql://localhost/x", "serve", "'psycopg[binary]>="),
        ("boto3", "destinations: {d: {kind: s3, url: 's3://bucket/x'}}", "serve", "'boto3>="),
        ("apprise", "destinations: {d: {kind: alert, url: 'json://localhost'}}", "serve", "'appr"),
    ],
)
def test_a_missing_extra_is_named_with_the_command_that_installs_it(
    crawld, module, settings, command, library
):
    hide = f"import sys; sys.modules['{module}'] = None; from crawld.__main__ import main; main()"
    (crawld.root / "own.yaml").write_text(settings)

    done = subprocess.run(
        [sys.executable, "-c", hide, command, "--config", "own.yaml"],
        cwd=crawld.root,
        env=crawld.env,
        capture_output=True,
        text=True,
    )

    assert done.returncode and f"{sys.executable} -m pip install {library}" in done.stderr


def test_each_dependency_is_pinned_to_a_version_that_it_allows():
    lines = (ROOT / "constraints.txt").read_text().splitlines()[1:]
    pins = {canonicalize_name(name): pin for name, pin in (line.split("==") for line in lines)}
    setup = configparser.ConfigParser()
    setup.read(ROOT / "setup.cfg")
    declared = [setup["options"]["install_requires"], *setup["options.extras_require"].values()]

    for line in filter(None, "\n".join(declared).splitlines()):
        wanted = Requirement(line)
        assert pins[canonicalize_name(wanted.name)] in wanted.specifier, line
