"""A consumer of a daemon's records, through the lease routes."""

import requests

TOKEN = "open-sesame"


def call(daemon, path, token=TOKEN, method="POST", **options):
    with requests.Session() as session:
        session.trust_env = False
        headers = {"Authorization": f"Bearer {token}"}
        return session.request(method, f"{daemon.url}/api/v1{path}", headers=headers, **options)


def lease(daemon, group="g", **body):
    answer = call(daemon, "/leases", json={"job": "job", "group": group, **body})
    assert answer.status_code in (200, 204), answer.text
    return answer.json() if answer.status_code == 200 else None


def settle(daemon, held, action):
    return call(daemon, f"/leases/{held['id']}/{action}").status_code


def drain(daemon, group="g", **body):
    records = []
    while held := lease(daemon, group, **body):
        assert settle(daemon, held, "ack") == 200
        records += held["records"]
    return records
