"""A regulator's site, whose pages and PDFs give deadlines, and the file that a job keeps of it."""

import sqlite3
from contextlib import closing

from tests.support.documents import pdf
from tests.support.feeds import feeding
from tests.support.site import Reply, page

RULE = "A complaint must be answered within {} days of the day on which it has come in."


class Rules:
    """What is taken out of `days` is gone, though the home page still links to it."""

    def __init__(self, site, pages=12, pdfs=3):
        self.site = site
        paths = [f"/r{n}" for n in range(pages)] + [f"/r{n}.pdf" for n in range(pdfs)]
        self.days = dict.fromkeys(paths, 30)
        self.titles = {}
        self.stamp = ""
        site["/"] = lambda _: page(*dict.fromkeys([*paths, *self.days]), text="The rules")
        site.default = self._answer

    @staticmethod
    def job_for(site, **keys):
        return feeding(site, **{"outputs": ["sqlite"], **keys})

    def job(self, **keys):
        return self.job_for(self.site, **keys)

    def _answer(self, hit):
        path = hit.path
        if path not in self.days:
            return Reply(404)
        if path.endswith(".pdf"):
            lines = [f"Leaflet {path}", RULE.format(self.days[path]), self.stamp]
            body = pdf(") Tj 0 -14 Td (".join(lines), size=2000)
            return Reply(body=body, headers={"Content-Type": "application/pdf"})
        title = self.titles.get(path, f"Rule {path}")
        rule = RULE.format(f"<b>{self.days[path]}</b>")
        return Reply(body=f"<title>{title}</title><p>This is about {path}.<p>{rule}<p>{self.stamp}")


def stored(crawld, sql, job="job"):
    with closing(sqlite3.connect(crawld.out / job / "site.sqlite")) as db:
        return db.execute(sql).fetchall()
