from crawld.store.locked_run import decode_tally


def test_the_errors_of_a_run_that_an_earlier_release_stored_still_count():
    assert decode_tally(b'{"counts": {}, "errors": {"parse": 2}}').counts.errors == {"parse": 2}
