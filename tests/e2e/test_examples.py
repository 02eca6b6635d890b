"""What a new user copies or runs first. The example jobs are only checked, never crawled."""

import os
import re
import subprocess
import sys
from pathlib import Path

import msgspec
import pytest

from crawld.config.job_file import read_jobs
from crawld.config.profile_files import read_profile
from crawld.config.settings_file import read_settings
from crawld.deliver.table import DESTINATIONS
from crawld.model.job import Job
from crawld.model.keys import fields_of
from crawld.model.settings import BrowserSettings, Settings
from crawld.outputs.table import NAMES

ROOT = Path(__file__).parents[2]
SYSTEM_SETTINGS = ROOT / "etc/crawld.yaml"
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def examples(page):
    return re.findall(r"^```yaml\n(.*?)^```", page.read_text(), re.S | re.M)


def settings_in(text):
    return read_settings(text.encode(), "crawld.yaml", ROOT, DESTINATIONS)


def keys_of(section, lead=""):
    for name in fields_of(type(section)):
        value = getattr(section, name)
        nested = isinstance(value, msgspec.Struct)
        yield from keys_of(value, f"{lead}{name}.") if nested else [lead + name]


def test_the_example_jobs_are_valid_under_the_system_settings_and_the_recipes(crawld):
    files = sorted(ROOT.glob("etc/jobs/*"))
    first, second = (text for text in examples(ROOT / "docs/recipes.md") if "seeds:" not in text)
    destinations = first + second.removeprefix("destinations:\n")
    crawld.config.write_text(SYSTEM_SETTINGS.read_text() + destinations)

    jobs = crawld.json("check", *files)

    assert [each["name"] for each in jobs] == [file.stem for file in files]


def test_the_keys_commented_out_in_the_system_settings_show_the_defaults():
    text = SYSTEM_SETTINGS.read_text()
    uncommented = re.sub(r"(?m)^#(?=(  )?\w+:)", "", text)

    assert uncommented != text
    assert settings_in(uncommented) == settings_in(text)


def test_every_yaml_example_in_the_docs_is_a_valid_job_or_profile_or_valid_settings(tmp_path):
    documented = settings_in(examples(ROOT / "docs/settings.md")[0])
    documented = msgspec.structs.replace(documented, browser=BrowserSettings(path="sh"))
    jobs = []
    for page in PAGES:
        for text in examples(page):
            if re.search(r"(?m)^seeds:", text):
                jobs += read_jobs(text.encode(), page.name, documented, NAMES)
            elif re.search(r"(?m)^marks:", text):
                (tmp_path / "example.yaml").write_text(text)
                read_profile(tmp_path / "example.yaml")
            else:
                read_settings(text.encode(), page.name, ROOT, DESTINATIONS)

    assert jobs


@pytest.mark.parametrize(("page", "kind"), [("jobs.md", Job), ("settings.md", Settings)])
def test_every_key_is_documented(page, kind):
    text = (ROOT / "docs" / page).read_text()

    assert [key for key in keys_of(kind()) if f"| `{key}` |" not in text] == []


def prose_of(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text())


def anchors_in(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose_of(page))
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


def test_every_link_between_the_docs_leads_somewhere():
    for page in [*PAGES, ROOT / "CHANGELOG.md", ROOT / "CONTRIBUTING.md"]:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose_of(page)):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            assert not anchor or anchor in anchors_in(target), (page.name, path, anchor)


def test_the_demo_crawls_its_site_and_leaves_nothing_behind(tmp_path):
    with subprocess.Popen(
        [sys.executable, ROOT / "scripts/_demo.py"],
        env={**os.environ, "TMPDIR": str(tmp_path)},
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as demo:
        out = demo.communicate()[0]

    assert demo.returncode == 0
    assert re.search(r"(?m)^tea +1 +finished", out)
    assert re.search(r"(?m)^fetched +200 +\S+/oolong +Oolong$", out)
    assert re.search(r"(?m)^blocked +robots +\S+/private$", out)
    assert re.search(r"(?m)^  \S+/green\n  \[\[Steep\]\] it for two minutes", out)
    assert list(tmp_path.iterdir()) == []
    with pytest.raises(ProcessLookupError):
        os.killpg(demo.pid, 0)
