"""Gathers what the pages show, and serves them."""

import time
from collections.abc import Sequence

import flask
from msgspec.structs import replace
from werkzeug import Response

from crawld.api.service import Service
from crawld.api.spool import Spool
from crawld.api.web.pages import job_page, overview, templates
from crawld.api.web.pages.overview import Listed, Node
from crawld.api.web.public import public_status
from crawld.api.web.routes import job_named
from crawld.engine import Engine
from crawld.model.concerns import concerns_of
from crawld.model.errors import NotFound
from crawld.model.status import JobStatus
from crawld.store.database import Unavailable
from crawld.store.nodes import Member


def add_routes(app: flask.Flask, service: Service, engine: Engine, spool: Spool) -> None:
    explainer = service.explainer

    def listed(job: JobStatus, living: Sequence[Member]) -> Listed:
        lack = explainer.lack_of_node(job, living)
        return Listed(job, concerns_of(replace(job, causes=[lack]) if lack else job))

    @app.get("/")
    def status_page() -> flask.Response:
        try:
            living = service.nodes()
            jobs = [listed(public_status(job), living) for job in service.jobs()]
        except Unavailable:  # the rest of the page matters most now
            living = []
            jobs = None
        node = Node(
            name=service.node_name,
            cluster=sorted(member.name for member in living),
            problems=engine.problems.shown(),
            workers=service.workers(),
            kills=list(engine.manager.kills),
            rejections=spool.rejections(),
            activity=engine.metrics.activity,
        )
        return _page(overview.render(time.time(), jobs, node))

    @app.get("/jobs/<name>")
    def page_of_job(name: str) -> flask.Response:
        now = time.time()
        try:
            job = public_status(service.job(job_named(name)))
            backlogs = engine.metrics.backlogs.items()
            text = job_page.render(
                now,
                listed(job, service.nodes()),
                explainer.about_job(replace(job, dead_ends=[])),  # they have a section
                service.history(job.job, job_page.MAX_RUNS),
                consumers={group: count for (owner, group), count in backlogs if owner == job.job},
            )
        except NotFound:
            return _page(job_page.render_notice(now, name, "There is no such job."), 404)
        except Unavailable:
            return _page(job_page.render_notice(now, name, "The database is unavailable."), 503)
        return _page(text)

    @app.get("/jobs")
    @app.get("/jobs/")
    @app.get("/jobs/<name>/")
    def to_page(name: str = "") -> Response:
        """By a relative URL, as the pages' links are, since a proxy may add a prefix."""
        above = ".." if flask.request.path.endswith("/") else "."
        return flask.redirect(f"{above}/{templates.in_url(name)}")


def _page(text: str, status: int = 200) -> flask.Response:
    headers = {
        "Content-Security-Policy": templates.policy(),
        "Cache-Control": "no-store",
        "X-Content-Type-Options": "nosniff",
    }
    return flask.Response(text, status, headers, mimetype="text/html")
