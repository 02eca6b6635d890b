import random

from crawld.files.sorter import Sorter


def test_lines_come_out_sorted_after_spilling_and_merging(tmp_path, monkeypatch):
    monkeypatch.setattr("crawld.files.sorter.SORT_IN_MEMORY", 100)
    monkeypatch.setattr("crawld.files.sorter.MERGE_AT_ONCE", 4)
    lines = [b"%d\n" % n for n in random.Random(1).choices(range(500), k=1003)]
    sorter = Sorter(tmp_path)
    for start in range(0, len(lines), 10):
        sorter.add(lines[start : start + 10])
    assert (list(sorter), sorter.count) == (sorted(lines), 1003)
    sorter.close()
    assert list(tmp_path.iterdir()) == []
