"""`--seeds`, which the command reads."""

import subprocess

from tests.support.program import job
from tests.support.site import page


def test_run_and_submit_add_seeds_from_a_file_or_from_standard_input(crawld, site):
    site.default = page(text="Words")
    (crawld.root / "list.csv").write_text(f"name,url\nA,{site.url('/a')}\nB,{site.url('/b')}\n")

    crawld("run", "--seeds", "list.csv", "--delay", "0")
    assert crawld.output("list").pages.keys() == {"/a", "/b"}

    crawld.serve()
    submit = crawld.start("submit", crawld.job_file(job()), "--seeds", "-", stdin=subprocess.PIPE)
    submit.communicate(site.url("/c"))
    assert crawld.wait_for().pages.keys() == {"/c"}


def test_a_secret_is_not_sent_to_a_host_that_only_the_seed_file_names(crawld, site):
    crawld.env["KEY"] = "k"
    crawld.configure(secrets={"key": {"env": "KEY", "hosts": ["127.0.0.1"]}})
    (crawld.root / "more.txt").write_text("http://127.0.0.2:1/")
    file = crawld.job_file(job(site.url(), fetch={"auth": {"bearer": "${secret:key}"}}))

    refused = crawld("run", file, "--seeds", "more.txt", status=2)

    assert 'secret "key" is not bound to 127.0.0.2' in refused.stderr
