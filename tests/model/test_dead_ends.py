from crawld.model.dead_ends import History

MONTH = "/calendar/{n}/{n}"


def test_a_pattern_is_trusted_only_after_useful_pages_in_a_row():
    history = History()
    for page, worth in enumerate(["new"] * 5 + ["useless", "new", "new"]):
        history.note(MONTH, "http://site.test/calendar/1/1", worth, page)
    assert history.wants_examining(MONTH, claimed=0)

    for page in range(10, 14):
        history.note(MONTH, "http://site.test/calendar/1/1", "new", page)

    assert not history.wants_examining(MONTH, claimed=0)
