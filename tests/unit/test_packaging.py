"""The tarball, its documentation, and what a controller is told when it lacks a requirement."""

import json
import os
import re
import shlex
import subprocess
import sys
import tarfile
from pathlib import Path
from types import SimpleNamespace

import pytest
import role_specs
import yaml
from ansible_collections.slipway.k8s.plugins.module_utils.errors import SlipwayError
from ansible_collections.slipway.k8s.plugins.plugin_utils import requirements
from ansible_collections.slipway.k8s.plugins.plugin_utils.controller import planning
from ansible_collections.slipway.k8s.plugins.plugin_utils.inputs import foreign
from ansible_collections.slipway.k8s.plugins.plugin_utils.planning.operations import node_types

ROOT = Path(__file__).parents[2]
TOP_LEVEL = {
    *("MANIFEST.json", "FILES.json", "CHANGELOG.md", "CONTRIBUTING.md", "LICENSE", "README.md"),
    *("bindep.txt", "requirements.txt", "site.yml"),
    *("docs", "examples", "extensions", "meta", "playbooks", "plugins", "roles"),
}
DOCUMENTED = {"module": "modules", **{kind: kind for kind in ("callback", "connection", "lookup")}}
ROLES = sorted(node_types.ROLES)
INTERNAL = {f"slipway.k8s.{name}" for name in ("controller", "step", "survey", "internal")}
PLAYBOOKS = [ROOT / "site.yml", *ROOT.glob("playbooks/*.yml"), *ROOT.glob("playbooks/internal/*.yml")]
OLD_ANSIBLE = "import ansible.release; ansible.release.__version__ = '2.16.0'"
NO_CRYPTOGRAPHY = "import sys; sys.modules['cryptography'] = None"


def ansible(home, *arguments, before="pass"):
    """`before` is Python that makes this environment look like a poorer one."""
    env = {name: value for name, value in os.environ.items() if not name.startswith(("ANSIBLE", "SLIPWAY"))}
    env |= {"HOME": str(home), "ANSIBLE_NOCOLOR": "1", "ANSIBLE_COLLECTIONS_ON_ANSIBLE_VERSION_MISMATCH": "ignore"}
    return subprocess.run(
        [sys.executable, "-c", f"{before}; import runpy; runpy.run_module('ansible', run_name='__main__')", *arguments],
        cwd=home,
        env=env,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=120,
        check=False,
    )


def output_of(run):
    # ansible-doc 2.22 warns of a collection inside Ansible itself.
    complaints = re.sub(r"(?m)^\[WARNING\]: Collection at '\S+/ansible/_internal/.*\n", "", run.stderr)
    assert (run.returncode, complaints) == (0, "")
    return run.stdout


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """Of a user who has built and installed the tarball."""
    folder = tmp_path_factory.mktemp("home")
    output_of(ansible(folder, "galaxy", "collection", "build", ROOT))
    output_of(ansible(folder, "galaxy", "collection", "install", "--offline", *folder.glob("*.tar.gz")))
    (folder / "hosts").write_text("[unrelated]\nhere ansible_connection=local\n")
    return folder


@pytest.fixture(scope="module")
def members(home):
    with tarfile.open(*home.glob("*.tar.gz")) as archive:
        return {member.name: member for member in archive if not member.isdir()}


def test_the_tarball_holds_nothing_but_the_product(members):
    assert {name.partition("/")[0] for name in members} == TOP_LEVEL
    assert [name for name in members if re.search(r"(^|/)(\.|__pycache__|molecule|collections|tests/)", name)] == []


def test_the_tarball_holds_all_of_the_product(members):
    sources = [path for folder in ("meta", "plugins", "roles") for path in (ROOT / folder).rglob("*") if path.is_file()]
    sources += [*PLAYBOOKS, *ROOT.glob("playbooks/callback_plugins/*.py")]
    assert {str(path.relative_to(ROOT)) for path in sources if "__pycache__" not in path.parts} <= set(members)
    for link in (member for member in members.values() if member.issym()):
        assert os.path.normpath(Path(link.name).parent / link.linkname) in members


def test_the_changelog_has_this_version():
    version = yaml.safe_load((ROOT / "galaxy.yml").read_text())["version"]
    assert f"\n## {version}\n" in (ROOT / "CHANGELOG.md").read_text()


@pytest.mark.parametrize("kind", DOCUMENTED)
def test_ansible_doc_renders_every_plugin(home, kind):
    names = [f"slipway.k8s.{path.stem}" for path in (ROOT / "plugins" / DOCUMENTED[kind]).glob("*.py")]
    text = output_of(ansible(home, "doc", "--type", kind, *names))
    # ansible-doc 2.16 prints the name in capitals, and no kind.
    assert sorted(re.findall(rf"(?m)^> (?:{kind} )?\W?([\w.]+)", text.lower())) == sorted(names)
    public = set(names) - INTERNAL
    assert text.count("\nEXAMPLES:") >= len(public)
    if kind not in ("callback", "connection"):
        assert text.count("\nRETURN VALUES:") == len(public)


def test_the_installed_playbooks_load_without_a_warning(home):
    names = [f"slipway.k8s.{path.stem}" for path in ROOT.glob("playbooks/*.yml")]
    run = ansible(home, "playbook", "--syntax-check", "-i", "hosts", *names)
    assert output_of(run).count("playbook: ") == len(names)


def test_examples_give_a_module_the_options_that_it_takes(home):
    names = [f"slipway.k8s.{path.stem}" for path in (ROOT / "plugins/modules").glob("*.py")]
    shown = json.loads(output_of(ansible(home, "doc", "--json", *names)))
    for name in names:
        assert shown[name]["doc"]["short_description"].startswith("Internal.") == (name in INTERNAL)
    for name in set(names) - INTERNAL:
        tasks = [task for entry in yaml.safe_load(shown[name]["examples"]) for task in entry.get("tasks", [entry])]
        calls = [(key, task[key] or {}) for task in tasks for key in task if key.startswith("slipway.")]
        assert name in dict(calls)
        for module, given in calls:
            options = shown[module]["doc"].get("options") or {}
            required = {key for key, option in options.items() if option.get("required")}
            assert required <= set(given) <= set(options), name


def test_ansible_doc_shows_every_entry_point_of_every_role(home):
    shown = json.loads(output_of(ansible(home, "doc", "--type=role", "--json", *(f"slipway.k8s.{r}" for r in ROLES))))
    for role in ROLES:
        entry_points = {path.stem for path in (ROOT / "roles" / role / "tasks").iterdir()}
        assert set(shown[f"slipway.k8s.{role}"]["entry_points"]) == entry_points, role


def test_there_is_a_role_for_each_node_type_and_one_internal():
    assert sorted(path.parent.name for path in ROOT.glob("roles/*/README.md")) == sorted([*ROLES, "internal"])
    for role in ROLES:
        assert (ROOT / f"roles/{role}/meta/argument_specs.yml").read_text() == role_specs.spec(role), (
            "run `make derive`"
        )


def test_requirements_are_the_same_everywhere():
    listed = re.findall(r"(?m)^[^#\n].*", (ROOT / "requirements.txt").read_text())
    assert listed == [f"{name}>={lowest}" for name, (_module, lowest) in requirements.REQUIREMENTS.items()]
    runtime = yaml.safe_load((ROOT / "meta/runtime.yml").read_text())
    assert runtime["requires_ansible"] == f">={requirements.REQUIREMENTS['ansible-core'][1]}"
    assert requirements.unmet(*requirements.REQUIREMENTS) == ""


@pytest.mark.parametrize(
    ("playbook", "before", "need", "wanted"),
    [
        (ROOT / "site.yml", OLD_ANSIBLE, "ansible-core 2.16.1 or later (found 2.16.0)", "ansible-core>=2.16.1"),
        ("slipway.k8s.status", NO_CRYPTOGRAPHY, "cryptography 42 or later (not installed)", "cryptography>=42"),
    ],
    ids=["clone", "installed"],
)
def test_a_playbook_stops_with_one_line_before_anything_else(home, playbook, before, need, wanted):
    run = ansible(home, "playbook", "--check", "-i", "hosts", playbook, before=before)
    command = shlex.join([sys.executable, "-m", "pip", "install", wanted])
    assert (run.returncode, run.stdout) == (1, "")
    assert run.stderr == f"ERROR: Slipway needs {need} on the controller. Run: {command}\n"


@pytest.mark.parametrize(
    ("before", "wanted"), [(OLD_ANSIBLE, "ansible-core"), (NO_CRYPTOGRAPHY, "cryptography")], ids=["old", "missing"]
)
def test_a_module_in_someone_elses_playbook_names_the_command_too(home, before, wanted):
    (home / "own.yml").write_text("- {hosts: all, gather_facts: false, tasks: [slipway.k8s.binaries: ]}")
    run = ansible(home, "playbook", "--check", "-i", "hosts", "own.yml", before=before)
    assert run.returncode
    assert f"-m pip install '{wanted}>=" in run.stderr
    assert not re.search("Traceback|probably a bug", run.stdout + run.stderr)


@pytest.mark.parametrize(
    ("found", "will_do"), [("38.0.4", False), ("5.0", False), ("42.0.0", True), ("42.0.0.dev1", True), ("100.0", True)]
)
def test_versions_are_compared_as_numbers(monkeypatch, found, will_do):
    monkeypatch.setattr("importlib.metadata.version", lambda _name: found)
    assert (requirements.unmet("cryptography") == "") == will_do


@pytest.fixture
def no_client(monkeypatch):
    monkeypatch.setitem(sys.modules, "kubernetes", None)


def test_one_command_installs_all_that_is_lacking(no_client, monkeypatch):
    monkeypatch.setitem(sys.modules, "ansible_runner", None)
    assert requirements.unmet(*requirements.ALWAYS_NEEDED) == ""
    assert requirements.unmet("kubernetes").endswith(" -m pip install 'ansible-runner>=2.4' 'kubernetes>=22.6'")


@pytest.mark.parametrize("obstacle", ["the distribution's Python", "no pip", "an old Python"])
def test_where_pip_cannot_help_the_command_makes_an_environment(no_client, monkeypatch, tmp_path, obstacle):
    python = "python3.11" if obstacle == "an old Python" else shlex.quote(sys.executable)
    with monkeypatch.context() as patch:
        if obstacle == "no pip":
            patch.setitem(sys.modules, "pip", None)
        elif obstacle == "an old Python":
            patch.setattr(sys, "version_info", (3, 10, 12))
        else:
            (tmp_path / "EXTERNALLY-MANAGED").touch()
            patch.setattr("sysconfig.get_path", lambda _name: str(tmp_path))
            patch.setattr(sys, "prefix", sys.base_prefix)
        command = requirements.unmet("kubernetes").partition("Run: ")[2]
    assert command.startswith(f"{python} -m venv ~/.venvs/slipway && . ~/.venvs/slipway/bin/activate && pip install ")
    assert all(f"'{name}>=" in command for name in requirements.REQUIREMENTS)


def test_only_a_plan_that_may_call_the_api_from_here_needs_the_client(no_client):
    def require(steps, api_access):
        cluster = SimpleNamespace(settings=SimpleNamespace(api_access=api_access))
        planning._require_client(SimpleNamespace(cluster_steps=steps, cluster=cluster))

    require({"backup"}, "controller")
    require({"api_access"}, "host")
    for api_access in ("auto", "controller"):
        with pytest.raises(SlipwayError, match=r"^Nothing was changed\..* pip install 'kubernetes>=22\.6'$"):
            require({"api_access"}, api_access)


def test_another_installers_cluster_needs_the_client(no_client):
    with pytest.raises(SlipwayError, match=r" pip install 'kubernetes>=22\.6'$"):
        foreign.survey("/nonexistent/admin.conf")
