from typing import Annotated

import pytest
from msgspec.structs import replace

from crawld.model.fetch_keys import Auth, Fetch
from crawld.model.job import Extract, Job, Limits, Politeness, ScopeRules
from crawld.model.keys import PlainKey, RecordKey, Section, keys_of
from crawld.model.signature import signature_of


def test_a_key_cannot_be_declared_without_saying_what_it_is_and_what_it_shapes():
    class Careless(Section, frozen=True):
        size: int = 1

    with pytest.raises(TypeError, match=r"Careless\.size needs a PlainKey or a RecordKey"):
        keys_of(Careless)


@pytest.mark.parametrize(
    ("keys", "shapes"),
    [
        ({"content": "html"}, True),
        ({"outputs": ("jsonl", "warc")}, True),
        ({"extract": Extract(main="main")}, True),
        ({"scope": ScopeRules(assets=True)}, True),
        ({"fetch": Fetch(auth=Auth(bearer="token"))}, True),
        ({"fetch": Fetch(max_size=1)}, True),
        ({"fetch": Fetch(retries=1)}, False),
        ({"scope": ScopeRules(exclude=("x",))}, False),
        ({"limits": Limits(max_pages=1), "politeness": Politeness(delay=5)}, False),
    ],
)
def test_only_keys_that_shape_a_record_change_the_signature(keys, shapes):
    assert (signature_of(replace(Job(), **keys)) != signature_of(Job())) == shapes


def test_a_new_key_that_shapes_records_counts_by_its_declaration_alone():
    class Later(Job, frozen=True):
        shout: Annotated[bool, RecordKey("Upper case.")] = False

    assert signature_of(Later(shout=True)) != signature_of(Later())
    assert signature_of(Later()) == signature_of(Job())


def test_a_new_key_within_a_section_leaves_stored_signatures_valid():
    class LaterExtract(Extract, frozen=True):
        shout: Annotated[bool, RecordKey("Upper case.")] = False

    class Later(Job, frozen=True):
        extract: Annotated[LaterExtract, PlainKey("More.")] = LaterExtract()

    assert signature_of(Later()) == signature_of(Job())
    assert signature_of(Later(extract=LaterExtract(shout=True))) != signature_of(Job())
