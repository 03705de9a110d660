import dataclasses
import os
import stat
import subprocess
import sys
from pathlib import Path

import pytest
from ansible.inventory.manager import InventoryManager
from ansible.parsing.dataloader import DataLoader
from ansible.template import Templar
from ansible.vars.manager import VariableManager
from ansible_collections.slipway.k8s.plugins.module_utils.errors import SlipwayError
from ansible_collections.slipway.k8s.plugins.plugin_utils.importing import output
from ansible_collections.slipway.k8s.plugins.plugin_utils.importing.eggo import document
from ansible_collections.slipway.k8s.plugins.plugin_utils.importing.eggo.files import render
from ansible_collections.slipway.k8s.plugins.plugin_utils.importing.eggo.translation import Imported, translate

SAMPLE = Path(__file__).with_name("deploy.yaml")
PLAYBOOK = Path(__file__).parents[3] / "playbooks/import_eggo.yml"
IMPORTED = translate(document.load(SAMPLE), SAMPLE)


def write(folder, check_mode=False, **changes):
    return output.write(render(dataclasses.replace(IMPORTED, **changes)), folder, check_mode)


def as_ansible_reads(folder, names):
    loader = DataLoader()
    manager = InventoryManager(loader, [str(folder / "hosts.yml")])
    variables = VariableManager(loader, manager).get_vars(host=manager.get_host("w1"))
    return {name: Templar(loader, variables).template(variables[name]) for name in names}


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_ansible_reads_back_what_was_imported(tmp_path):
    flags = {"a": "{{ 6 * 7 }}", "b": "{# c #}", "c": "010", "d": "no", "e": ""}
    variables = {**IMPORTED.variables, "slipway_kubelet_args": flags}
    write(tmp_path, variables=variables)
    expected = {**variables, **IMPORTED.hosts["w1"], "group_names": ["worker"]}
    assert as_ansible_reads(tmp_path, expected) == expected


@pytest.mark.parametrize(
    "password",
    ["007", "1.10", "true", "null", "{{ 6 * 7 }}", "{% raw", " a\\n\"b' #c ", "  ", "a // b", "密码é😀" * 40],
)
def test_a_password_keeps_its_text_in_a_private_file(tmp_path, password):
    files = render(translate({**document.load(SAMPLE), "password": password}, SAMPLE))
    output.write(files, tmp_path, check_mode=False)
    assert as_ansible_reads(tmp_path, ["ansible_password"]) == {"ansible_password": password}
    assert mode(tmp_path / output.LOGIN) == 0o600
    assert files["hosts.yml"] == render(dataclasses.replace(IMPORTED, password=""))["hosts.yml"]


def test_check_mode_writes_nothing_and_a_repeat_changes_nothing(tmp_path):
    folder = tmp_path / "new"
    assert write(folder, check_mode=True) == ["hosts.yml", output.LOGIN]
    assert not folder.exists()
    assert write(folder) == ["hosts.yml", output.LOGIN]
    assert write(folder) == []


def test_an_open_password_file_is_closed(tmp_path):
    write(tmp_path)
    (tmp_path / output.LOGIN).chmod(0o644)
    assert write(tmp_path) == [output.LOGIN]
    assert mode(tmp_path / output.LOGIN) == 0o600


@pytest.mark.parametrize(
    ("name", "password"), [("hosts.yml", "a"), (output.LOGIN, "a"), (output.LOGIN, ""), ("group_vars/all.yml", "a")]
)
def test_the_operators_files_are_neither_replaced_nor_hidden_nor_mixed_in(tmp_path, name, password):
    (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / name).write_text("mine")
    with pytest.raises(SlipwayError, match=name):
        write(tmp_path, password=password)
    assert [path.read_text() for path in tmp_path.rglob("*") if path.is_file()] == ["mine"]


def test_the_playbook_needs_no_inventory_and_never_shows_the_password(tmp_path):
    (tmp_path / "eggo.config").write_text(SAMPLE.read_text().replace('"0123"', "hunter2"))
    settings = ["-e", "slipway_eggo_config=eggo.config", "-e", "slipway_output_dir=out"]
    run = subprocess.run(
        [sys.executable, "-m", "ansible", "playbook", PLAYBOOK, "-vvv", "--diff", *settings],
        cwd=tmp_path,
        env={name: value for name, value in os.environ.items() if not name.startswith("ANSIBLE_")},
        input="",
        capture_output=True,
        text=True,
        timeout=120,
        check=False,
    )
    assert run.returncode == 0, run.stdout + run.stderr
    assert "- apiserver-timeout: it had no effect in eggo." in run.stdout
    assert "+    slipway_cluster_name: shop" in run.stdout
    assert "hunter2" not in run.stdout + run.stderr
    holders = [path for path in (tmp_path / "out").rglob("*") if path.is_file() and "hunter2" in path.read_text()]
    assert holders == [tmp_path / "out" / output.LOGIN]


@pytest.mark.parametrize(("login", "private"), [("ann:hunter2@", True), ("", False)])
def test_an_inventory_with_a_login_in_a_url_is_private(login, private):
    imported = Imported({"slipway_addons": [f"https://{login}example.test/a.yaml"]}, {}, {}, [], [], "")
    assert render(imported)[output.INVENTORY].private == private
