"""What CONTRIBUTING.md and the architecture promise of the tree."""

import ast
import re
from pathlib import Path

import pytest

from crawld.outputs.table import NAMES
from crawld.store.migrations import MIGRATIONS

ROOT = Path(__file__).parents[2]
FOR_A_WHOLE_PACKAGE = ("test_fuzz.py", "test_conformance.py")

# The tables that belong to a feature, by its package. All others are the store's.
OWNERS = {
    "outputs/items": ["item_pages"],
    "outputs/changes": ["undecided", "detours", "removals", "duplicates", "successors"],
    "outputs/links": ["refs", "link_history", "link_history_heads"],
    "outputs/warc": ["captures"],
    "store/updates": ["visits", "sources"],
    "deliver": ["deliveries", "refused_lines"],
}
# Who else may name one, and why.
EXCEPTIONS = {
    "duplicates": {"outputs/jsonl.py"},  # a record has `duplicate_of`, and outputs share no code
    # The store enrols a job's destinations, shows their status and keeps the runs that they lack.
    "deliveries": {"store/deliveries.py"},
    "refused_lines": {"store/deliveries.py"},
}
FEEDS_COLUMNS = re.compile(r"\b(fed(_\w+)?|held_gist|gone_\w+|refused_in|misses|leads_to|twin)\b")


def sources(pattern="**/*.py"):
    """Each file's path below `crawld/`, and its tree. Migrations may name anything."""
    for file in (ROOT / "crawld").glob(pattern):
        if file.name != "migrations.py":
            yield str(file.relative_to(ROOT / "crawld")), ast.parse(file.read_text())


def strings_in(tree):
    """Less the docstrings."""
    docstrings = {node.value for node in ast.walk(tree) if isinstance(node, ast.Expr)}
    constants = [node for node in ast.walk(tree) if isinstance(node, ast.Constant)]
    return [
        each.value for each in constants if isinstance(each.value, str) and each not in docstrings
    ]


def names_table(text, table):
    """In a statement, or as a helper such as `Tx.insert` or `each_of` is given it."""
    return re.search(rf"\b(FROM|JOIN|INTO|UPDATE|TABLE)\s+{table}\b|^{table}($| \()", text)


def test_each_test_file_outside_e2e_mirrors_a_module():
    for file in (ROOT / "tests").rglob("test_*.py"):
        folder = file.parent.relative_to(ROOT / "tests")
        if folder.name != "e2e" and file.name not in FOR_A_WHOLE_PACKAGE:
            assert (ROOT / "crawld" / folder / file.name.removeprefix("test_")).exists(), file


@pytest.mark.parametrize("page", ["CONTRIBUTING.md", "docs/architecture.md"])
def test_each_file_and_function_that_the_guides_name_exists(page):
    named = re.findall(r"`([\w/]+\.py)`(?: `([\w.]+)`)?", (ROOT / page).read_text())

    assert named
    for path, name in named:
        file = ROOT / path if path.startswith("tests/") else ROOT / "crawld" / path
        text = file.read_text()
        for part in filter(None, name.split(".")):
            assert re.search(rf"(?m)^\s*(def |class )?{part}\b", text), (path, name)


def test_the_stages_and_the_store_know_no_output_by_name_or_by_import():
    for path, tree in [*sources("stages/*.py"), *sources("store/*.py")]:
        for text in strings_in(tree):
            assert not re.search(f"(^|')({'|'.join(NAMES)})($|')", text), path
        for node in ast.walk(tree):
            if isinstance(node, ast.Import | ast.ImportFrom):
                for alias in node.names:
                    imported = f"{getattr(node, 'module', '')}.{alias.name}"
                    assert not re.search(rf"crawld\.outputs\.({'|'.join(NAMES)})\b", imported), path


def test_only_its_owner_names_a_features_table():
    schema = "".join(script for script in MIGRATIONS if isinstance(script, str))
    strings = {path: strings_in(tree) for path, tree in sources()}
    for owner, tables in OWNERS.items():
        for table in tables:
            assert f"CREATE TABLE {table} (" in schema
            users = {
                path
                for path, texts in strings.items()
                if any(names_table(text, table) for text in texts)
            }
            others = {path for path in users if not path.startswith(f"{owner}/")}
            assert users - others, table
            assert others == EXCEPTIONS.get(table, set()), table


def test_only_the_login_names_its_part_of_the_tally():
    """It has no table: the cookies are every run's."""
    users = {
        path
        for path, tree in sources()
        for node in ast.walk(tree)
        if isinstance(node, ast.Attribute) and re.search(r"tally\)?\.login$", ast.unparse(node))
    }
    # Before a run starts, the store asks whether the last one sent the password in vain.
    assert users == {"login/stored.py", "store/jobs.py"}


def test_only_the_feed_names_its_columns_of_the_table_pages():
    for path, tree in [*sources("stages/*.py"), *sources("store/*.py")]:
        for text in strings_in(tree):
            assert not FEEDS_COLUMNS.search(text), path


def test_each_file_in_stages_defines_a_stage_or_a_pools_handler():
    def is_one(kind):
        methods = {node.name for node in kind.body if isinstance(node, ast.FunctionDef)}
        is_stage = "Stage" in map(ast.unparse, kind.bases) and "step" in methods
        return is_stage or {"handle", "finish"} <= methods

    for path, tree in sources("stages/**/*.py"):
        classes = [node for node in tree.body if isinstance(node, ast.ClassDef)]
        assert path.endswith("__init__.py") or any(map(is_one, classes)), path


def test_no_constructor_requires_more_than_eight_things():
    for file in ROOT.glob("crawld/**/*.py"):
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.FunctionDef) and node.name == "__init__":
                assert len(node.args.args) - 1 - len(node.args.defaults) <= 8, file
            if isinstance(node, ast.ClassDef) and "dataclass" in ast.unparse(node.decorator_list):
                fields = [each for each in node.body if isinstance(each, ast.AnnAssign)]
                assert sum(field.value is None for field in fields) <= 8, file
