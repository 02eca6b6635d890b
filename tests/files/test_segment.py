import hashlib

import pytest

from crawld.files.segment import SegmentLost, append, seal
from crawld.model.files import Segment

EMPTY = Segment(1, 1, "jsonl", "job/000001/pages-1.jsonl", "node", 0, 0)


def append_records(root, segment, lines):
    def write(file):
        for line in lines:
            file.write_record(line)
        return b""

    return append(root, segment, write)


def sealed(root, segment, own):
    return seal(root, segment, own)


def folder(root):
    return {path.name: path.read_bytes() for path in (root / EMPTY.path).parent.iterdir()}


@pytest.fixture
def committed(tmp_path):
    """A segment with one committed line, and one more that was never committed."""
    segment = append_records(tmp_path, EMPTY, [b"kept\n"]).after
    append_records(tmp_path, segment, [b"never committed\n"])
    return segment


def test_uncommitted_bytes_are_cut_before_the_next_batch(tmp_path, committed):
    after = append_records(tmp_path, committed, [b"b\n"]).after
    assert (after.length, after.records) == (7, 2)
    assert folder(tmp_path) == {"pages-1.jsonl.open": b"kept\nb\n"}


@pytest.mark.parametrize("own", [True, False])
def test_sealing_publishes_only_committed_bytes_and_may_be_repeated(tmp_path, committed, own):
    (tmp_path / f"{EMPTY.path}.copy.open").write_bytes(b"ke")  # from a node that died copying
    for mine in (own, own, not own):
        assert sealed(tmp_path, committed, mine) == hashlib.sha256(b"kept\n").hexdigest()
        assert folder(tmp_path) == {"pages-1.jsonl": b"kept\n"}


def test_a_fenced_node_that_wakes_cannot_touch_the_published_file(tmp_path, committed):
    with open(tmp_path / f"{EMPTY.path}.open", "r+b") as frozen:
        sealed(tmp_path, committed, own=False)
        frozen.write(b"late")
    with pytest.raises(SegmentLost):
        append_records(tmp_path, committed, [b"late\n"])
    assert folder(tmp_path) == {"pages-1.jsonl": b"kept\n"}


def test_a_segment_with_nothing_committed_leaves_no_file(tmp_path, committed):
    assert sealed(tmp_path, EMPTY, own=True) is None
    assert folder(tmp_path) == {}


@pytest.mark.parametrize("own", [True, False])
def test_a_shortened_file_is_reported_not_published(tmp_path, committed, own):
    (tmp_path / f"{EMPTY.path}.open").write_bytes(b"ke")
    with pytest.raises(SegmentLost):
        sealed(tmp_path, committed, own)
    assert folder(tmp_path) == {"pages-1.jsonl.open": b"ke"}
