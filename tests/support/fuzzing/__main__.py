"""Fuzzes one target until it fails, or has had its minutes of CPU."""

import argparse
import os
import time
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["crawld"]):
    from tests.support.fuzzing.targets import TARGETS

parser = argparse.ArgumentParser(prog="scripts/fuzz", description=__doc__)
parser.add_argument("target", choices=TARGETS)
parser.add_argument("--minutes", type=float, default=10)
parser.add_argument("--folder", type=Path, default=Path("build/fuzz"), help="for what it finds")
arguments = parser.parse_args()

check, inputs = TARGETS[arguments.target]
corpus = arguments.folder / arguments.target
corpus.mkdir(parents=True, exist_ok=True)
for number, data in enumerate(inputs):
    (corpus / f"start-{number}").write_bytes(data)
tried = 0


def try_one(data):
    global tried
    check(data)
    tried += 1
    if time.process_time() > arguments.minutes * 60:
        print(f"{arguments.target}: {tried:,} inputs, and no finding", flush=True)
        os._exit(0)  # libFuzzer would take an exception for a finding


flags = [f"-artifact_prefix={corpus}-", "-max_len=2000", "-timeout=60", "-verbosity=0"]
atheris.Setup(["fuzz", *flags, str(corpus)], try_one)
atheris.Fuzz()
