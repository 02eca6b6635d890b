"""What a block's place in the page says of it."""

from itertools import permutations

from crawld.parse.main_content.places import _weight_of


def test_names_weigh_the_same_in_whatever_order_a_process_holds_them():
    weights = {"post": 0.1, "body": 0.2, "text": 0.3}

    totals = {_weight_of(names, weights) for names in permutations(weights)}

    assert totals == {0.6}
