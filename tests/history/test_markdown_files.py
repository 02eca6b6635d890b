"""The folder that `crawld export --markdown` keeps."""

import pytest
import yaml

from crawld.history.markdown_files import export
from crawld.model.errors import Fatal
from tests.support.indexed import ORIGIN, line, removal

AWKWARD = [
    *("/", "/index.html", "/index", "/a", "/a/", "/a.html", "/A", "/a.md", "/a.md/b", "/a.MD/b"),
    *(
        "//a",
        "/a?b=1",
        "/a?b=2",
        "/a_b=1",
        "/a#/route",
        "/caf%C3%A9",
        "/cafe%CC%81",
        "/%ff",
        "/%00",
    ),
    *("/..%2F..%2F..%2Fout", "/%2e%2e/%2e%2e/%2e%2e/out", "/..%5Cout", "/a?/../../../out", "/-rf"),
    *("/.git/config", "/" + "%E6%9D%B1" * 200, "/" + "%E6%9D%B1" * 201, "/deep" * 400),
]


def files_in(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*.md") if path.is_file()}


def test_each_page_gets_a_file_of_its_own_inside_the_folder(indexed, tmp_path):
    indexed.run(*(line(path, f"Of {path}", title='A: "b"\n---') for path in AWKWARD))
    folder = tmp_path / "one/two/three"

    names = export(indexed.db, "job", folder)

    assert len({name.casefold() for name in names.values()}) == len(AWKWARD)
    assert files_in(tmp_path) == {f"one/two/three/{name}" for name in names.values()}
    assert not any(part[0] in ".-" for name in names.values() for part in name.split("/"))
    assert names[f"{ORIGIN}/"] == "site.test/index.md"
    for url, name in names.items():
        front, content = (folder / name).read_text().removeprefix("---\n").split("\n---\n")
        about = yaml.safe_load(front)
        assert (about["url"], about["title"]) == (url, 'A: "b"\n---')
        assert content.strip() == f"Of {url.removeprefix(ORIGIN)}"


def test_a_second_export_follows_the_site_and_spares_other_files(indexed, tmp_path):
    folder = tmp_path / "md"
    (folder / "site.test").mkdir(parents=True)
    (folder / "site.test/notes.md").write_text("mine")
    indexed.run(*(line(path, "old") for path in ("/b.html", "/notes", "/old/page", "/same")))
    first = export(indexed.db, "job", folder)
    written_at = (folder / "site.test/same.md").stat().st_mtime_ns
    indexed.run(line("/b", "rival"), line("/b.html", "new"), removal("/old/page"))

    second = export(indexed.db, "job", folder)

    assert second[f"{ORIGIN}/b.html"] == first[f"{ORIGIN}/b.html"] == "site.test/b.md"
    assert (folder / "site.test/b.md").read_text().endswith("\nnew\n")
    assert files_in(folder) == {*second.values(), "site.test/notes.md"} and len(second) == 4
    assert (folder / "site.test/notes.md").read_text() == "mine"
    assert (folder / "site.test/same.md").stat().st_mtime_ns == written_at
    assert not (folder / "site.test/old").exists()


def test_a_link_in_the_folder_leads_no_file_out_of_it(indexed, tmp_path):
    for name in ("md", "elsewhere"):
        (tmp_path / name).mkdir()
    (tmp_path / "md/site.test").symlink_to(tmp_path / "elsewhere")
    indexed.run(line("/a", "text"))

    with pytest.raises(Fatal, match="leads out of"):
        export(indexed.db, "job", tmp_path / "md")

    assert not files_in(tmp_path / "elsewhere")
