import json
import random
from pathlib import Path

import pytest

from crawld.config.job_file import read_jobs
from crawld.config.settings_file import read_settings
from crawld.config.tree import MAX_SIZE
from crawld.model.errors import Invalid
from crawld.model.hiding import shown
from crawld.outputs.table import NAMES

SEED = "seeds: https://a.example/\n"
CLEAN = SEED + "name: café\nlimits:\n  max_pages: 100\nfetch:\n  timeout: 20s\n"


def settings(text):
    return read_settings(text.encode(), "crawld.yaml", Path("/srv"))


SETTINGS = settings("secrets: {key: {env: KEY, hosts: [a.example, '*.b.example']}}")


def read(text, source="docs.yaml"):
    return read_jobs(text if isinstance(text, bytes) else text.encode(), source, SETTINGS, NAMES)


def problems(text, reader=read):
    with pytest.raises(Invalid) as caught:
        reader(text)
    return str(caught.value).splitlines()


@pytest.mark.parametrize(
    "text",
    [
        *(CLEAN.encode(name) for name in ("utf-8-sig", "utf-16")),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(" ", "\u00a0"),
        CLEAN.replace("max_pages", "Max-Pages"),
        CLEAN.replace("100", '"100"').replace("20s", "20 s"),
        CLEAN.replace("https://a.example/", "\n-\n- ' a.example '\n- ''"),
        f"---\n{CLEAN}---\n",
    ],
)
def test_a_file_saved_or_typed_another_way_is_the_same_job(text):
    (job,) = read(text)
    assert [job] == read(CLEAN)
    assert (job.name, job.seeds) == ("café", ("https://a.example/",))
    assert (job.limits.max_pages, job.fetch.timeout) == (100, 20)


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-32", "cp1252"])
def test_a_file_in_another_encoding_is_refused_with_that_cause(encoding):
    (problem,) = problems(CLEAN.encode(encoding))
    assert "is not UTF-8 text" in problem


@pytest.mark.parametrize("name", ["no", "2024", "007", "1.10", "ドキュメント"])
def test_a_name_is_text_and_defaults_to_the_stem(name):
    assert read(f"{SEED}name: {name}")[0].name == read(SEED, f"{name}.YAML")[0].name == name


def test_lists_may_be_one_string_and_a_password_keeps_its_spaces():
    text = "seeds: a.example, localhost/x\nscope: {drop_params: 'a,b'}\n"
    (job,) = read(text + "fetch: {auth: {user: u, password: ' p '}}")
    assert job.seeds == ("https://a.example/", "https://localhost/x")
    assert (job.scope.drop_params, job.fetch.auth.password) == (("a", "b"), " p ")


@pytest.mark.parametrize(
    ("text", "place", "words"),
    [
        ("politeness:\n  dealy: 1", "3: politeness.dealy", 'did you mean "delay"?'),
        ("delay: 1", "2: delay", 'under "politeness:"'),
        ("seeds: b.example", "2: seeds", "repeated key, first given on line 1"),
        ("scope:\n\tmode: host", "3: mode", "indent with spaces"),
        ("schedule:\n  cron: */5 * * * *", "3: cron", "in quotes"),
        ("scope:\n  exclude: ['*.pdf']", "3: scope.exclude", "write .* for any text"),
        ("limits: {max_pages:100}", "2: limits.max_pages", "space after the colon"),
        ("name: ../x", "2: name", "not safe as a folder name"),
        ("```", "2", "Markdown fence"),
        ("name: {}", "2: name", "found a mapping"),
        ('fetch:\n  headers: {X: "a\\r\\nb"}', "3: fetch.headers.X", "line break"),
        ("fetch: {timeout: 11m}", "2: fetch.timeout", "pool's timeout of 10m"),
        ("fetch: {proxy: off}", "2: fetch.proxy", "remove the key"),
        ("output: s3://bucket/x", "2: output", '"output" in the settings'),
        ("sitemaps: sitemap.xml", "2: sitemaps", "looks like a file"),
        ("extract: {title: 'xpath:count(//a)/b'}", "2: extract.title", "is not XPath"),
        ("sitemaps: auto", "2: sitemaps", "not a URL"),
    ],
)
def test_a_mistake_is_named_with_its_line_key_and_fix(text, place, words):
    (problem,) = problems(SEED + text)
    assert problem.startswith(f"docs.yaml:{place}: ") and words in problem


@pytest.mark.parametrize(
    "seeds",
    [
        *("file:///tmp/x", "./x", "true", "5", "[]", "-https://a.example/"),
        *("https:/./a.example/", "https://u:p@a.example/"),
        "https://https://a.example/",
        "https://a.example/my page.html",
        "https://a.example/,https://b.example/",
    ],
)
def test_a_seed_is_not_guessed_at(seeds):
    (problem,) = problems(f"seeds: {seeds}")
    assert problem.startswith("docs.yaml:1: seeds: ")


def test_every_problem_of_every_job_is_reported_at_once():
    text = "name: a\nseeds: ftp://x\npriority: high\n---\nname: b\n---\nname: b\n" + SEED
    places = [problem.split(": ")[:2] for problem in problems(text)]
    expected = [(2, "seeds"), (3, "priority"), (5, "seeds"), (7, "name")]
    assert places == [[f"docs.yaml:{line}", key] for line, key in expected]


def chain(link, length):
    lines = (f"- &a{n + 1} {link.replace('@', f'*a{n}')}\n" for n in range(length))
    return "x:\n- &a0 {}\n" + "".join(lines) + f"scope: *a{length}\n"


def test_size_nesting_and_aliases_are_bounded():
    for text, words in [
        (chain("[@, @, @, @, @, @, @, @, @]", 12), "with aliases expanded"),
        (chain("{<<: @}", 990), "levels deep"),
        ("seeds: &a [*a]", "alias"),
        ("seeds: " + "[" * 100_000, "levels deep"),
        (b"#" * (MAX_SIZE + 1), "larger than 32 MB"),
    ]:
        (problem,) = problems(text)
        assert words in problem


@pytest.mark.slow
def test_a_hundred_thousand_seeds_are_accepted():
    seeds = tuple(f"https://a.example/{n}" for n in range(100_000))
    assert read("seeds:\n- " + "\n- ".join(seeds))[0].seeds == seeds


def test_a_damaged_file_gives_a_job_or_a_message_with_a_line():
    rng = random.Random(1)
    pieces = [*"[]{}:,-*&!|>'\"#%@\\ \t\n\0\x85\u2028é", "<<: ", "---\n", "&a ", "*a", "? ", "\\U"]
    for _ in range(3000):
        text = list(CLEAN)
        for _ in range(rng.randint(1, 4)):
            at = rng.randrange(len(text))
            text[at : at + rng.randint(0, 3)] = rng.choice(pieces)
        try:
            jobs = read("".join(text))
        except Invalid as error:
            assert str(error).split(":")[1].isdigit(), text
        else:
            assert all(job.seeds and job.name for job in jobs), text


@pytest.mark.parametrize(
    ("seeds", "more", "words"),
    [
        ("a.example, evil.example", "", "not bound to evil.example"),
        ("notb.example", "", "not bound to notb.example"),
        ("http://a.example", "proxy: 'p.example:1'", "not bound to p.example"),
        ("a.example", "proxy: 'http://u:${secret:key}@p.example'", "not bound to p.example"),
        ("a.example", "headers: {Host: evil.example}", "not bound to evil.example"),
        ("a.example", "headers: {Host: 'a.example:@evil.example'}", "not bound to"),
        ("a.example", "headers: {X: '${secret:other}'}", 'no secret "other"'),
    ],
)
def test_a_secret_goes_only_to_its_hosts(seeds, more, words):
    text = "fetch:\n  auth: {bearer: '${secret:key}'}\n  "
    assert read(f"seeds: [a.example, x.b.example]\n{text}")
    (problem,) = problems(f"seeds: [{seeds}]\n{text}{more}")
    assert words in problem


def test_a_shown_job_holds_no_credentials():
    text = "fetch: {auth: {bearer: s3cret}, headers: {X: s3cret}, proxy: 'u:s3cret@p.example:1'}"
    assert "s3cret" not in json.dumps(shown(read(SEED + text)[0]))


def test_paths_in_settings_start_at_the_file():
    found = settings("data: d\nsecrets: {k: {file: ../k, hosts: a.example}}")
    assert (found.spool_dir, found.secrets["k"].file) == (Path("/srv/d/spool"), "/k")


@pytest.mark.parametrize("hosts", ["[]", "'*'", "'.'", "'a.example:80'", "https://a.example/"])
def test_a_secret_needs_real_hosts(hosts):
    (problem,) = problems(f"secrets: {{k: {{env: K, hosts: {hosts}}}}}", settings)
    assert problem.startswith("crawld.yaml:1: secrets.k")


@pytest.mark.parametrize("name", ["urls.txt", "URLS.CSV", "./urls.txt", "lists/urls.xlsx"])
def test_a_file_of_urls_is_not_taken_for_a_host(name):
    (problem,) = problems(f"seeds: {name}")
    assert "looks like a file, not a URL; list the URLs" in problem


@pytest.mark.parametrize(
    "seed", ["a.md/", "a.zip/", "a.sh/", "wiki.corp/", "a.example/urls.txt", "localhost/a.xml"]
)
def test_a_host_that_resembles_a_file_is_a_seed(seed):
    assert read(f"seeds: {seed.rstrip('/')}")[0].seeds == (f"https://{seed}",)


def test_a_list_of_urls_is_told_from_a_job():
    (problem,) = problems("https://a.example/\nhttps://b.example/\n")
    assert 'put them under "seeds:"' in problem


@pytest.mark.parametrize("key", ["data", "spool", "output"])
def test_a_url_is_not_taken_for_a_folder(key):
    (problem,) = problems(f"{key}: s3://bucket/x", settings)
    assert problem.startswith(f"crawld.yaml:1: {key}: s3:// starts a URL")


@pytest.mark.parametrize(
    "text",
    [
        "fetch: {auth: name:hunter2}",
        "fetch: {auth: {name:hunter2}}",
        "fetch: {auth: {hunter2: x}}",
        "fetch: {auth: {user: u, password:hunter2}}",
        "fetch: {auth: {user: u, password hunter2}}",
        "fetch: {auth: {user: u, password: a,hunter2}}",
        "fetch: {auth: {user: u, password: *hunter2}}",
        "fetch: {auth: {user: u, password: !hunter2}}",
        "fetch: {auth: {user: u, password: @hunter2}}",
        "fetch: {auth: {user: u, password: 'hunter2}}",
        "fetch:\n  auth:\n    user: u\n    hunter2:x\n    password: p",
        "fetch: auth:name:hunter2",
        "fetch: {proxy:http://u:hunter2@p.example}",
        "fetch: {headers: 'Authorization: Bearer hunter2'}",
        "fetch: {headers: ['Authorization: Bearer hunter2']}",
        "fetch: {headers: {Authorization:Bearer hunter2}}",
        "fetch: {headers: {Authorization Bearer hunter2}}",
        "fetch: {headers: {X:hunter2, X:hunter2}}",
        "fetch: {headers: {Cookie: a, hunter2}}",
        "fetch:\n  headers:\n    Authorization:Bearer hunter2",
        "sitemaps: https://u:hunter2/x@a.example/",
        "sitemaps: https://u:hunter2@a.example/ b",
        "---\nhunter2",
    ],
)
def test_a_misplaced_credential_is_pointed_at_but_not_repeated(text):
    for problem in problems(SEED + text):
        assert problem.split(":")[1].isdigit()
        assert "hunter2" not in problem


@pytest.mark.parametrize(
    "text", ["secrets: {wiki: hunter2}", "api: hunter2", "database: postgres://u:a@hunter2@h/d"]
)
def test_a_misplaced_credential_in_the_settings_is_not_repeated(text):
    assert "hunter2" not in "".join(problems(text, settings))


@pytest.mark.parametrize(
    ("keys", "problem"),
    [
        ("markdown: {links: false}", "markdown: has no effect unless content is markdown"),
        ("content: markdown.\nmarkdown: {links: false}", "content: "),
        ("content: none\nextract: {part: main}", "extract.part: has no effect with content: none"),
        ("outputs: [links]\nextract: {lists: {a: b}}", "extract.lists: has no effect unless"),
        ("outputs: [warc]\nextract: {part: main}", 'unless "jsonl" or "changes" is an output'),
        ("outputs: [warc]\ncontent: markdown\nmarkdown: {links: false}", "markdown: has no effect"),
    ],
)
def test_a_key_about_content_that_nothing_would_use_is_refused(keys, problem):
    [said] = problems(SEED + keys)
    assert problem in said
