from crawld.store.locked_run import Tally, decode_tally


def test_the_errors_of_a_run_that_an_earlier_release_stored_still_count():
    assert decode_tally(b'{"counts": {}, "errors": {"parse": 2}}').counts.errors == {"parse": 2}


def test_a_tally_keeps_only_a_few_changes_and_signs_of_any_number():
    tally = Tally()

    for number in range(1000):
        for kind in ("added", "unchanged", None):
            tally.note_change(kind, f"http://a.test/{number}")
        tally.count_action(f"sign {number % 50}")

    assert {kind: len(urls) for kind, urls in tally.changed.items()} == {"added": 10}
    assert list(tally.actions.values()) == [20] * 10
