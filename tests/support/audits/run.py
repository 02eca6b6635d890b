"""The checks of a run's manifest and records."""

import hashlib
import os
from collections import Counter

from tests.support.audits.checks import require, require_same


def check_manifest(output):
    """The run has finished, and each file that it lists is as it says."""
    manifest = output.manifest
    ending = (manifest["state"], manifest["reason"])
    require(ending == ("finished", None), f"it ended as {ending}")
    for file in manifest["files"]:
        data = (output.path / file["name"]).read_bytes()
        is_same = (len(data), hashlib.sha256(data).hexdigest()) == (file["size"], file["sha256"])
        require(is_same, f"{file['name']} does not match the manifest")


def check_no_other_files(output, but_drafts=False):
    """There are drafts while a run is published once more, as after a kill at its last step."""
    listed = {file["name"] for file in output.manifest["files"]}
    found = {
        name for name in os.listdir(output.path) if not (but_drafts and name.endswith(".open"))
    }
    require_same(found, {*listed, "manifest.json"}, f"the files of {output.path}")


def records_of(output):
    """By URL. Whether a page's script has one is left open."""
    records = output.lines("pages-*.jsonl")
    doubled = [url for url, count in Counter(each["url"] for each in records).items() if count > 1]
    require(not doubled, f"more than one record for {doubled}")
    counted = sum(output.manifest["counts"]["outcomes"].values())
    require(counted == len(records), f"the manifest counts {counted} of {len(records)} records")
    return {each["url"]: each for each in records if not each["url"].endswith("/app.js")}
