"""What `scripts/fuzz` checks holds for the inputs that it starts from."""

import pytest

from tests.support.fuzzing.targets import TARGETS


@pytest.mark.parametrize("name", TARGETS)
def test_a_target_passes_on_its_own_inputs(name):
    check, inputs = TARGETS[name]

    assert inputs
    for data in inputs:
        check(data)
