"""nginx on its own core, with settings of our own and a log of every request."""

import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from benchmark import certificate, sites

PORT = 8080
SLOW_PORT = 8081
LARGE_ROBOTS_PORT = 8082
TLS_PORT = 8443
LATENCY = 0.1

_SETTINGS = """
load_module /usr/lib/nginx/modules/ngx_http_echo_module.so;
daemon off; master_process off; user root; pid {folder}/nginx.pid; worker_rlimit_nofile 8192;
events {{ worker_connections 4096; }}
http {{
    include /etc/nginx/mime.types;
    root {folder}/www; sendfile on; tcp_nopush on; keepalive_requests 1000000; log_not_found off;
    client_body_temp_path {folder}/t; proxy_temp_path {folder}/t; fastcgi_temp_path {folder}/t;
    uwsgi_temp_path {folder}/t; scgi_temp_path {folder}/t;
    log_format plain '$msec $request_time $server_addr $status $request_uri '
                     '$sent_http_content_encoding';
    access_log {folder}/access.log plain;
    server {{
        listen {port} backlog=4096;
        rewrite ^/five/[^/]+/(.+) /five/$1;
        rewrite ^/listed/ /listed.html;
        location = /hook {{ client_max_body_size 0; return 204; }}
        location /wcxb/ {{ charset utf-8; }}  # whatever a page's own <meta> says
    }}
    server {{
        listen {tls_port} ssl backlog=4096;
        ssl_certificate {folder}/site.pem; ssl_certificate_key {folder}/site.key;
        ssl_protocols TLSv1.2 TLSv1.3;
        gzip on;
    }}
    server {{
        listen {large_robots_port} backlog=4096;
        rewrite ^/five/[^/]+/(.+) /five/$1;
        rewrite ^/robots.txt /large-robots.txt;
    }}
    server {{
        listen {slow_port} backlog=4096;
        location / {{ echo_sleep {latency}; echo_exec @file; }}
        location @file {{ }}
    }}
}}
"""


class Hit(NamedTuple):
    start: float
    end: float
    host: str
    status: int
    path: str
    encoding: str


class Nginx:
    def __init__(self, folder: Path) -> None:
        self.www = folder / "www"
        self._folder = folder
        self._log = folder / "access.log"
        self._work: Path | None = None

    def __enter__(self) -> "Nginx":
        sites.generate(self.www)
        self.ca_bundle = certificate.make(self._folder)
        path = self._folder / "nginx.conf"
        ports = {
            "port": PORT,
            "slow_port": SLOW_PORT,
            "large_robots_port": LARGE_ROBOTS_PORT,
            "tls_port": TLS_PORT,
        }
        path.write_text(_SETTINGS.format(folder=self._folder, latency=LATENCY, **ports))
        self._process = subprocess.Popen(["nginx", "-e", "stderr", "-c", path])
        while self._process.poll() is None:
            with socket.socket() as sock:
                if sock.connect_ex(("127.0.0.1", PORT)) == 0:
                    return self
            time.sleep(0.05)
        raise SystemExit("nginx did not start")

    def __exit__(self, *_: object) -> None:
        self._process.terminate()
        self._process.wait()

    def fresh(self) -> Path:
        """Empty the log, and return a new folder to run a crawler in."""
        self.empty_log()
        if self._work:
            shutil.rmtree(self._work)
        self._work = Path(tempfile.mkdtemp(dir=self._folder))
        return self._work

    def empty_log(self) -> None:
        self._log.write_bytes(b"")

    def hits(self) -> list[Hit]:
        rows = (line.split(" ") for line in self._log.read_text().splitlines())
        return [
            Hit(float(end) - float(took), float(end), host, int(status), path, encoding)
            for end, took, host, status, path, encoding in rows
        ]

    def pages(self) -> set[str]:
        return {hit.path for hit in self.hits() if hit.status == 200 and hit.path.endswith(".html")}
