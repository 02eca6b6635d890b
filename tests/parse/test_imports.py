import pytest

from crawld.model.parsing import Document, Options
from crawld.parse.document import parse

SITE = "https://a.example"


def read(source, kind="text/javascript", imports=True):
    options = Options(assets=True, imports=imports, drop_params=("utm_*",))
    parsed = parse(Document("page", f"{SITE}/js/app", kind, source.encode(), None, options))
    return [url.removeprefix(SITE) for url in parsed.assets], parsed.has_computed_import


@pytest.mark.parametrize(
    "code",
    [
        "import './a.js'",
        'import"/js/a.js";',
        "import a from './a.js'",
        "import a, {b as c,\n d} from '../js/a.js' with {type: 'json'}",
        "import a,*as b from'./a.js'",
        'const r=/["]/,u="x //y";import{t as p}from"./a.js"',
        "export * from './a.js'",
        "export * as a from './a.js'",
        "export{a}from'./a.js'",
        "x.then(()=>import(`./a.js`))",
        "import(/* webpackIgnore: true */ './a.js', {})",
        "h={Accept:'text/html, */* ; q=0.1'};import('./a.js');/* end */",
        "g='/* all',h='a /* b';import('./a.js');/* end */",
        "import /* x */ {a} /* y */ from /* z */ './a.js'",
        "new Worker('/js/a.js', {type: 'module'})",
        "new Worker(new URL('a.js', import.meta.url))",
    ],
)
def test_each_way_to_name_a_module(code):
    assert read(code) == (["/js/a.js"], False)
    assert read(f"<script type=module>{code}</script>", "text/html") == (["/js/a.js"], False)
    assert read(code, imports=False) == ([], False)


@pytest.mark.parametrize(
    "code",
    [
        "// import './a.js'",
        "x;\n  // import('./a.js')",
        "/** @type {import('./a.js').A} */",
        "import vue from 'vue'",
        "loader.import('./a.js'); reimport(x)",
        "say('import \"./a.js\"', 'use import() here')",
        "alert('Could not import (bad file)')",
        "class A { import(file) {} }",
        "new URL('./', import.meta.url)",
    ],
)
def test_what_names_no_module(code):
    assert read(code) == ([], False)


@pytest.mark.parametrize("code", ["import(t)", "import(`./${t}.js`)", "import('./' + f(t))"])
def test_a_computed_import_is_noted(code):
    assert read(code) == ([], True)


def test_an_import_maps_files_are_assets_and_its_folders_need_a_browser():
    def of(text):
        return read(f"<script type=importmap>{text}</script>", "text/html")

    both = '{"imports": {"a": "/a.js?utm_id=1"}, "scopes": {"/": {"b": "./b.js"}}}'
    assert of(both) == (["/a.js?utm_id=1", "/js/b.js"], False)
    assert of('{"imports": {"lib/": "/lib/"}}') == ([], True)
    assert of("[") == ([], False)


def test_a_workers_relative_url_is_certain_only_in_a_page():
    code = "new Worker('./w.js')"
    assert read(code) == (["/js/w.js"], True)
    assert read(f"<script>{code}</script>", "text/html") == (["/js/w.js"], False)


@pytest.mark.parametrize(
    "piece",
    ["import ", "import{", "import(a", "import(/*", "/* ", " /* a", "export'", "import/**/"],
)
def test_a_script_of_unfinished_statements_is_read_to_its_end(piece):
    assert read("import './a.js';" + piece * 100_000)[0] == ["/js/a.js"]
