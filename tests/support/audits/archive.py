"""The checks of a job's WARC files."""

from collections import Counter

from tests.support import warc
from tests.support.audits.checks import SHOWN, require
from tests.support.audits.run import check_no_other_files


def check_captures(output, answers):
    """Each URL that the site answered has one capture, and a page's response holds its text.

    Returns all the run's captures.
    """
    captures = [each for each in warc.records(output.warcs) if each.kind in ("response", "revisit")]
    counts = Counter(capture.url for capture in captures)
    wrong = {url: counts[url] for url in answers if counts[url] != 1}
    require(not wrong, f"WARC captures, where each URL should have one: {wrong}")
    for capture in captures:
        answer = answers.get(capture.url)
        if capture.kind == "response" and answer:
            is_same = int(capture.block.split()[1]) == answer.status
            is_same &= (answer.text or "").encode() in capture.block
            require(is_same, f"the WARC response for {capture.url} is not its record's page")
    return captures


def check_kept_runs(crawld, name, keep):
    """The job's newest `keep` runs are there, and so is each response that they revisit."""
    folder = crawld.out / name
    newest = max(int(path.parent.name) for path in folder.glob("0*/manifest.json"))
    archived = warc.records(folder.glob("0*/*.warc.gz"))
    responses = {each.fields["WARC-Record-ID"] for each in archived if each.kind == "response"}
    for run in range(1, newest + 1)[-keep:]:
        output = crawld.output(name, run)
        require(output.ended, f"run {run} of {name} was deleted, though keep_runs is {keep}")
        check_no_other_files(output)
        revisits = [each for each in warc.records(output.warcs) if each.kind == "revisit"]
        lost = [each.url for each in revisits if each.fields["WARC-Refers-To"] not in responses]
        require(not lost, f"run {run} of {name} revisits deleted responses, such as {lost[:SHOWN]}")
