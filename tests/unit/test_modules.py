"""Modules must say what they take, and load on a host that has only Python 3.9."""

import ast
import importlib
import sys
from pathlib import Path

import pytest
import yaml
from ansible.module_utils.basic import AnsibleModule

PACKAGE = "ansible_collections.slipway.k8s.plugins"
PLUGINS = Path(__file__).parents[2] / "plugins"
MODULES = sorted((PLUGINS / "modules").glob("*.py"))
HOST_CODE = [*MODULES, *sorted((PLUGINS / "module_utils").rglob("*.py"))]
STANDARD_IN_39 = sys.stdlib_module_names - {"tomllib", "annotationlib", "compression"}


class SpecSeen(BaseException):
    pass


def has_main(path):
    return "run_module(" in path.read_text()


def real_options(module, monkeypatch):
    def stop(_self, argument_spec, **_constraints):
        raise SpecSeen(argument_spec)

    monkeypatch.setattr(AnsibleModule, "__init__", stop)
    with pytest.raises(SpecSeen) as seen:
        module.main()
    return seen.value.args[0]


def documented_options(documentation):
    """As Ansible merges them: the module's own keys override a fragment's."""
    options = {}
    for fragment in documentation.get("extends_documentation_fragment", []):
        file, _, part = fragment.removeprefix("slipway.k8s.").partition(".")
        holder = importlib.import_module(f"{PACKAGE}.doc_fragments.{file}").ModuleDocFragment
        options.update(yaml.safe_load(getattr(holder, part.upper() or "DOCUMENTATION"))["options"])
    for name, option in documentation.get("options", {}).items():
        options[name] = {**options.get(name, {}), **option}
    return options


def comparable(options, nested, prefix=""):
    found = {}
    for name, option in options.items():
        found[prefix + name] = {
            "type": option.get("type", "str"),
            "elements": option.get("elements"),
            "default": option.get("default"),
            "required": option.get("required", False),
            "choices": set(option.get("choices", ())),
            "aliases": set(option.get("aliases", ())),
        }
        found.update(comparable(option.get(nested, {}), nested, f"{prefix}{name}."))
    return found


def imports_on_load(node):
    """Leaves out functions, `if TYPE_CHECKING` and a `try` that expects the import to fail."""
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        origin = "." * node.level + (f"{node.module}." if node.module else "")
        yield from (origin + alias.name for alias in node.names)
    elif not (
        isinstance(node, ast.FunctionDef)
        or (isinstance(node, ast.If) and ast.unparse(node.test).endswith("TYPE_CHECKING"))
        or (
            isinstance(node, ast.Try)
            and any(each.type and "ImportError" in ast.unparse(each.type) for each in node.handlers)
        )
    ):
        for child in ast.iter_child_nodes(node):
            yield from imports_on_load(child)


def is_on_hosts(name, importer):
    if name.startswith("."):
        package = ".".join([PACKAGE, *importer.relative_to(PLUGINS).parts[:-1]])
        return importlib.util.resolve_name(name, package).startswith(f"{PACKAGE}.module_utils.")
    return name.partition(".")[0] in STANDARD_IN_39 or f"{name}.".startswith("ansible.module_utils.")


@pytest.mark.parametrize("name", [path.stem for path in MODULES if has_main(path)])
def test_the_documentation_agrees_with_the_argument_spec(name, monkeypatch):
    module = importlib.import_module(f"{PACKAGE}.modules.{name}")
    documentation = yaml.safe_load(module.DOCUMENTATION)
    assert documentation["module"] == name
    documented = comparable(documented_options(documentation), "suboptions")
    assert documented == comparable(real_options(module, monkeypatch), "options")


@pytest.mark.parametrize("path", HOST_CODE, ids=lambda path: str(path.relative_to(PLUGINS)))
def test_host_code_needs_only_python_39_and_ansible(path):
    tree = ast.parse(path.read_text(), str(path), feature_version=(3, 9))
    compile(tree, str(path), "exec")
    assert [name for name in imports_on_load(tree) if not is_on_hosts(name, path)] == []
