"""Imports point downwards in the table of docs/architecture.md, and never in a circle."""

import ast
import graphlib
import importlib.util
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PLUGINS = ROOT / "plugins"
PACKAGE = "ansible_collections.slipway.k8s.plugins"
# Text for ansible-doc, with no code.
OUTSIDE_THE_TABLE = {"doc_fragments"}


def read_table():
    """Folder -> its row, from the top."""
    section = (ROOT / "docs/architecture.md").read_text().partition("\n## Code\n")[2].partition("\n##")[0]
    cells = re.findall(r"(?m)^\| (`[^|]+) \|", section)
    return {name.replace("/", "."): row for row, cell in enumerate(cells) for name in re.findall(r"`(.+?)`", cell)}


def name_of(path):
    return ".".join(path.relative_to(PLUGINS).with_suffix("").parts)


ROWS = read_table()
TREES = {name_of(path): ast.parse(path.read_text()) for path in sorted(PLUGINS.rglob("*.py"))}


def folder_of(name):
    """Its entry in the table. A new folder in module_utils needs one of its own."""
    parts = name.split(".")[:-1]
    return ".".join(parts[: 2 if parts[0] == "module_utils" else 1])


def is_import_call(node):
    return isinstance(node, ast.Call) and ast.unparse(node.func).rpartition(".")[2] in ("import_module", "__import__")


def imported_names(importer, tree):
    """Absolute, and also from within functions and `if TYPE_CHECKING`."""
    package = f"{PACKAGE}.{importer}".rpartition(".")[0]
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            origin = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{origin}.{alias.name}" for alias in node.names)
        elif is_import_call(node) and isinstance(node.args[0], ast.Constant):
            yield importlib.util.resolve_name(node.args[0].value, package)


def own_imports(importer, tree):
    """The collection's files that it imports."""
    found = set()
    for absolute in imported_names(importer, tree):
        if absolute.startswith(f"{PACKAGE}."):
            name = absolute.removeprefix(f"{PACKAGE}.")
            parent = name.rpartition(".")[0]
            files = [each for each in (name, f"{name}.__init__", parent, f"{parent}.__init__") if each in TREES]
            assert files, f"{importer} imports {name}, which is no file of the collection"
            found.add(files[0])
    return found


def breaches(imports):
    """Folders that share a row do not import each other either."""
    return [
        f"{importer} imports {imported}"
        for importer, targets in imports.items()
        for imported in sorted(targets)
        if folder_of(imported) != folder_of(importer) and ROWS[folder_of(imported)] <= ROWS[folder_of(importer)]
    ]


def between_packages(imports):
    """The imports within plugin_utils, with each of its folders taken as one."""
    found = {}
    for importer, targets in imports.items():
        if folder_of(importer) == "plugin_utils":
            own = importer.split(".")[1]
            others = {target.split(".")[1] for target in targets if folder_of(target) == "plugin_utils"}
            found.setdefault(own, set()).update(others - {own})
    return found


def cycle_in(imports):
    try:
        graphlib.TopologicalSorter(imports).prepare()
    except graphlib.CycleError as error:
        return " imports ".join(reversed(error.args[1]))
    return None


@pytest.fixture(scope="module")
def imports():
    return {name: own_imports(name, tree) for name, tree in TREES.items()}


def test_the_table_names_every_folder_and_no_other():
    assert {folder_of(name) for name in TREES} - OUTSIDE_THE_TABLE == set(ROWS)


def test_imports_point_downwards(imports):
    assert breaches(imports) == []


def test_no_imports_go_in_a_circle(imports):
    assert cycle_in(imports) is None


def test_the_controllers_packages_import_each_other_one_way(imports):
    assert cycle_in(between_packages(imports)) is None
    backwards = {**imports, "plugin_utils.settings.values": {"plugin_utils.fleet.sources.git"}}
    assert "settings" in cycle_in(between_packages(backwards))


def test_ansible_compat_needs_nothing_else_of_the_collection(imports):
    """The fleet's resolver loads the folder by itself, and its reader the one file."""
    own = {name for name in imports if name.startswith("plugin_utils.ansible_compat.")}
    assert set().union(*map(imports.get, own)) <= own
    assert imports["plugin_utils.ansible_compat.vault"] == set()


def test_no_import_hides_behind_a_computed_name():
    found = [
        (name, ast.unparse(node.args[0]))
        for name, tree in TREES.items()
        for node in ast.walk(tree)
        if is_import_call(node) and not isinstance(node.args[0], ast.Constant)
    ]
    # That one loads what steps.py names.
    assert found == [("module_utils.named_call", "path")]


@pytest.mark.parametrize(
    ("importer", "source"),
    [
        ("module_utils.host.files", "from ..components import etcd"),
        ("module_utils.host.files", "def later():\n    from ..components.etcd import Spec"),
        ("module_utils.host.files", f"import {PACKAGE}.plugin_utils.run.progress"),
        ("module_utils.host.files", "importlib.import_module('..components.etcd', __package__)"),
        ("module_utils.errors", "from .host.system import files"),
        ("action.step", "from ..lookup import internal"),
    ],
)
def test_a_breach_is_seen(importer, source):
    assert len(breaches({importer: own_imports(importer, ast.parse(source))})) == 1


def test_a_circle_is_seen(imports):
    assert "module_utils.errors" in cycle_in({**imports, "module_utils.errors": {"module_utils.deadline"}})


@pytest.mark.parametrize("name", ["firewalld", "iptables", "ufw"])
def test_the_firewalls_agents_keep_to_python_3_6(name):
    source = (PLUGINS / f"module_utils/agents/{name}.py").read_text()
    ast.parse(source, feature_version=(3, 6))
    assert not re.search(r"__future__|dataclass|capture_output|\b(dict|list|set|tuple)\[|\| None", source)
