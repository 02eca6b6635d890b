"""A certificate for 127.0.0.1, from an authority that is made on the spot."""

import subprocess
from pathlib import Path

SYSTEM_BUNDLE = Path("/etc/ssl/certs/ca-certificates.crt")

_NEW = "openssl req -x509 -days 2 -noenc -newkey ec -pkeyopt ec_paramgen_curve:P-256"
_AUTHORITY = "-subj /CN=benchmark -keyout ca.key -out ca.pem -addext keyUsage=keyCertSign"
_SITE = (
    "-subj /CN=127.0.0.1 -keyout site.key -out site.pem -CA ca.pem -CAkey ca.key"
    " -addext subjectAltName=IP:127.0.0.1,DNS:127.0.0.1 -addext basicConstraints=CA:FALSE"
)


def make(folder: Path) -> Path:
    """Writes site.pem and site.key, and returns a bundle of authorities for crawlers to trust.

    The bundle holds the system's too, since loading those is part of crawling any real site.
    """
    for arguments in (_AUTHORITY, _SITE):
        command = f"{_NEW} {arguments}".split()
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
    bundle = folder / "bundle.pem"
    bundle.write_bytes(SYSTEM_BUNDLE.read_bytes() + (folder / "ca.pem").read_bytes())
    return bundle
