from crawld.model.job import Job, Politeness, ScopeRules
from crawld.model.leads import Leads, leads_of, nofollow_links, outlinks_of, redirect_refusal
from crawld.model.parsing import Parsed
from crawld.model.scope import Scope
from crawld.model.work import Kind

SEED = "https://a.example/docs/"
INSIDE, OUTSIDE, PRIVATE = f"{SEED}a", "https://b.example/", f"{SEED}private"


def leads(parsed, kind=Kind.PAGE, assets=False, **keys):
    job = Job(seeds=(SEED,), scope=ScopeRules(exclude=("private",), assets=assets), **keys)
    found = leads_of(outlinks_of(parsed, kind, job), job, Scope(job.scope, job.seeds))
    found.skipped.update(dict.fromkeys(nofollow_links(parsed, kind, job), "nofollow"))
    return found


def test_each_link_is_followed_or_has_the_rule_that_keeps_it_out():
    found = leads(Parsed(links=[INSIDE, OUTSIDE, PRIVATE], assets=[f"{SEED}a.png"]))
    assert found == Leads([INSIDE], [], {OUTSIDE: "scope", PRIVATE: "exclude"})


def test_only_exclude_applies_to_assets_even_if_they_are_linked_to_as_well():
    found = leads(Parsed(links=[OUTSIDE], assets=[OUTSIDE, PRIVATE]), assets=True)
    assert found == Leads([], [OUTSIDE], {PRIVATE: "exclude"})


def test_nofollow_bars_links_but_not_assets_and_only_while_robots_are_obeyed():
    parsed = Parsed(links=[INSIDE], assets=[OUTSIDE], nofollow=True)
    assert leads(parsed, assets=True) == Leads([], [OUTSIDE], {INSIDE: "nofollow"})
    assert leads(parsed, politeness=Politeness(robots=False)).pages == [INSIDE]


def test_an_asset_gives_its_own_assets_but_no_links():
    found = leads(Parsed(links=[INSIDE], assets=[OUTSIDE]), Kind.ASSET, assets=True)
    assert found == Leads([], [OUTSIDE], {})


def test_only_a_pages_redirect_must_stay_in_scope():
    job = Job(seeds=(SEED,), scope=ScopeRules(assets=True))
    scope = Scope(job.scope, job.seeds)
    refused = [kind for kind in Kind if redirect_refusal(OUTSIDE, kind, job, scope)]
    assert refused == [Kind.PAGE, Kind.CHECK]
