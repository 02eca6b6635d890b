"""One job, site or client does not hold up the others. The benchmark has the same at full size."""

import contextlib
import signal
import socket
import threading

from crawld.api import socket as control_socket
from crawld.api.web import server
from crawld.store.jobs import CROWD
from tests.support.program import job, wait_until
from tests.support.site import Reply, page


def test_a_large_sitemap_with_many_patterns_is_admitted_whole(crawld, site, database):
    crawld.configure(database=database)
    site["/"] = page()
    site["/sitemap.xml"] = "".join(f"{site.url(f'/p/{n}')}\n" for n in range(50_000))
    patterns = [f"/p/[0-9]*{n:02}$" for n in range(100)]

    output = crawld.crawl(job(site.url(), sitemaps=True, scope={"exclude": patterns}))

    assert len(output.records) == 11
    assert output.manifest["counts"]["skipped"] == {"exclude": 49_990}


def test_old_runs_are_deleted_while_others_wait_to_be_published(crawld, site):
    site["/"] = page()
    keys = {"schedule": {"every": "1s"}, "keep_runs": 2, "politeness": {"robots": False}}
    jobs = [job(site.url(), name=f"job{n}", **keys) for n in range(60)]
    crawld.serve()

    crawld("submit", crawld.job_file(*jobs))

    def has_had_six_runs(each):
        return any(int(run.name) >= 6 for run in (crawld.out / each["name"]).glob("0*"))

    wait_until(lambda: all(map(has_had_six_runs, jobs)), 150)
    assert not any(crawld.out.glob("*/000001"))


def test_a_receiver_that_hangs_holds_up_no_other_notification(crawld, site):
    site["/"] = site["/heard"] = page()
    site["/deaf"] = page(wait_for=threading.Event())
    hooks = ["/deaf"] * 20 + ["/heard"] * 20
    jobs = [job(site.url(), name=f"job{n}", notify=site.url(hook)) for n, hook in enumerate(hooks)]

    crawld.serve()("submit", crawld.job_file(*jobs))

    wait_until(lambda: len(site.hits("/heard")) == 20)
    assert len(site.hits("/deaf")) < 10


def test_idle_connections_shut_nobody_out(crawld):
    crawld.serve()
    host, port = crawld.url.removeprefix("http://").split(":")
    with contextlib.ExitStack() as idle:
        for _ in range(server.MAX_CLIENTS + 20):
            last = idle.enter_context(socket.create_connection((host, int(port))))
        for _ in range(control_socket.MAX_CLIENTS + 20):
            idle.enter_context(socket.socket(socket.AF_UNIX)).connect(
                str(crawld.data / "control.sock")
            )

        assert crawld.get("/healthz")[0] == 200
        assert crawld.json("status") == []
        last.sendall(b"GET /healthz HTTP/1.0\r\n\r\n")  # it has not timed out meanwhile
        assert b" 200 " in last.recv(100)


def test_time_during_which_the_process_is_stopped_counts_against_no_deadline(crawld, site):
    go_on = threading.Event()
    site["/"] = page(wait_for=go_on)
    crawld.serve().drop(job(site.url(), fetch={"timeout": "3s", "retries": 0}))
    wait_until(lambda: site.hits("/"))

    crawld.daemon.send_signal(signal.SIGSTOP)
    site.sleep(4)
    crawld.daemon.send_signal(signal.SIGCONT)
    wait_until(lambda: crawld.metric("crawld_event_loop_lag_seconds_sum") > 3)
    go_on.set()

    assert crawld.wait_for().pages["/"]["status"] == 200
    assert crawld.metric("crawld_worker_kills_total") == 0


def test_a_host_that_always_answers_429_is_named_and_given_up_after_max_outage(crawld, site):
    site["/robots.txt"] = Reply(404)
    site.default = Reply(429)
    seeds = [site.url(f"/{n}") for n in range(200)]

    crawld.serve().drop(job(*seeds, fetch={"max_outage": "3s"}))

    assert "status 429" in wait_until(lambda: (crawld.status() or {}).get("problem"))
    assert len(crawld.wait_for().records) == 200
    assert len(site.paths()) < 20


def test_a_long_retry_after_is_named_in_the_status(crawld, site):
    site["/"] = Reply(429, headers={"Retry-After": "3000"})
    crawld.serve().drop(job(site.url()))
    assert "sent Retry-After" in wait_until(lambda: (crawld.status() or {}).get("problem"))


def test_submit_waits_for_every_run_of_a_crowd(crawld, site):
    site["/"] = page()
    crowd = [job(site.url(), name=f"job{n}") for n in range(CROWD + 10)]

    answer = crawld.serve()("submit", crawld.job_file(*crowd), "--wait")

    assert answer.stdout.count("run 1 finished") == len(crowd)


def test_a_standstill_that_outlasts_the_leases_is_not_blamed_on_the_database(crawld, site):
    site["/"] = page()
    crawld.configure(lease="3s")
    crawld.serve().daemon.send_signal(signal.SIGSTOP)
    site.sleep(5)
    crawld.daemon.send_signal(signal.SIGCONT)
    crawld.drop(job(site.url()))

    assert crawld.wait_for().pages["/"]["status"] == 200
    assert "has not answered" not in crawld.log
