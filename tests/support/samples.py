"""Small records of work, for tests that need no server."""

from crawld.model.http import Response
from crawld.model.job import Job
from crawld.model.work import Kind, Result, Run, Task
from crawld.runtime.body import Body


def task(path="/", kind=Kind.PAGE, **more):
    return Task(16, 1, 1, "a.example", 1, 0, f"https://a.example{path}", kind, 2, **more)


def response(status=200, body=b"", **headers):
    named = {name.replace("_", "-"): [value] for name, value in headers.items()}
    content = Body(body)
    return Response(status, named, b"", b"", None, content, False, content, False, "digest", 1.5)


def result(answer, job=None, excused=False, parsed=None, **more):
    run = Run(1, 7, job or Job(name="docs"), 0)
    return Result(task(**more), run, answer, parsed=parsed, excused=excused)
