import itertools
import os

import pytest

from crawld.runtime.body import IN_MEMORY, Body, ScratchError
from crawld.runtime.scratch import Scratch, Writer
from tests.support.hub import run_until


@pytest.fixture
def scratch(tmp_path):
    scratch = Scratch(tmp_path)
    yield scratch
    scratch.close()


@pytest.mark.parametrize("size", [0, 10, IN_MEMORY, IN_MEMORY + 1, 3 * IN_MEMORY])
def test_only_a_large_body_has_a_file_and_it_goes_with_the_body(size, scratch, tmp_path):
    data = os.urandom(size)
    chunks = (data[at : at + 70_000] for at in range(0, size, 70_000))
    body, cut = Body.collect(chunks, size, Writer(scratch))
    assert (b"".join(body.chunks()), body.size, cut) == (data, size, False)
    assert len(os.listdir(tmp_path)) == (size > IN_MEMORY)
    del body
    run_until(lambda: scratch.used == 0)
    assert not os.listdir(tmp_path)


@pytest.mark.parametrize("limit", [5, 100_000, 1_000_001])
def test_an_endless_body_is_cut_at_the_limit(limit, scratch):
    body, cut = Body.collect(itertools.repeat(bytes(100_000)), limit, Writer(scratch))
    assert cut and body.size == sum(map(len, body.chunks())) == limit


def test_a_folder_that_cannot_be_written_is_named(tmp_path):
    with pytest.raises(ScratchError, match="missing"):
        Body.collect([bytes(IN_MEMORY + 1)], 10**9, Writer(Scratch(tmp_path / "missing")))
