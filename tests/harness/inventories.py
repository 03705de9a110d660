"""Inventories on the disk, as a run and as the import read them."""

import dataclasses
import re
import shutil
from pathlib import Path

from ansible.inventory.manager import InventoryManager
from ansible.parsing.dataloader import DataLoader
from ansible.playbook.block import Block
from ansible.playbook.play import Play
from ansible.playbook.task import Task
from ansible.vars.manager import VariableManager
from ansible_collections.slipway.k8s.plugins.plugin_utils.ansible_compat.templating import Templates
from ansible_collections.slipway.k8s.plugins.plugin_utils.ansible_compat.variable_sources import variables_on
from ansible_collections.slipway.k8s.plugins.plugin_utils.importing import output
from ansible_collections.slipway.k8s.plugins.plugin_utils.importing.foreign import files, source, translation
from ansible_collections.slipway.k8s.plugins.plugin_utils.inputs.claims import Claims
from ansible_collections.slipway.k8s.plugins.plugin_utils.settings.roles import roles_by_host
from benchkit import surveys

from harness import programs


def write(folder, contents):
    for name, content in contents.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


def kubespray_sample(folder, **changes):
    """A copy of upstream's, in which the variables that it sets have other values."""
    shutil.copytree(programs.release("kubespray", "2") / "inventory/sample", folder)
    file = folder / "group_vars/k8s_cluster/k8s-cluster.yml"
    for name, value in changes.items():
        text, count = re.subn(rf"(?m)^{name}: .*", f"{name}: {value}", file.read_text())
        assert count == 1, name
        file.write_text(text)
    return folder


def imported(path, folder, passwords=(), extra=None):
    read = source.load(Path(path), list(passwords), extra or {}, {})
    result = translation.translate(read)
    listed = [name for names in result.fates.values() for name in names]
    assert read.names <= set(listed), "a variable is in none of the lists"
    assert len(listed) == len(set(listed)), "a variable is in two lists"
    output.write(files.render(result, read), folder, check_mode=False)
    return result


class Run:
    """What a run with this inventory sees."""

    def __init__(self, path, passwords=()):
        self.loader = DataLoader()
        self.loader.set_vault_secrets(list(passwords))
        inventory = InventoryManager(self.loader, [str(path)])
        manager = VariableManager(self.loader, inventory)
        play = Play.load({"hosts": "all", "gather_facts": False}, manager, self.loader)
        self.task = Task(block=Block(play=play))
        self.task._variable_manager, self.task._loader = manager, self.loader
        self.groups = inventory.get_groups_dict()
        self.raw = {host: variables_on(host, self.task) for host in self.groups["all"]}

    def on(self, host, prefix="slipway_"):
        """The host's variables that start so, worked out and without the prefix."""
        templates = Templates(self.loader, self.raw[host])
        return {name.removeprefix(prefix): templates.value(name) for name in self.raw[host] if name.startswith(prefix)}

    def claims(self):
        claims = Claims(self.task, self.groups)
        for host, roles in roles_by_host(self.groups).items():
            claims.notice(host, roles, self.raw[host])
        return claims.found

    def site(self, **addresses):
        """Bare hosts for the planner. Each has the addresses given for it, or else the one that Slipway expects."""
        site = surveys.Site()
        for number, (host, roles) in enumerate(roles_by_host(self.groups).items(), 1):
            own = self.on(host)
            site.add(host, *roles, **own)
            reached = self.on(host, "ansible_host").get("", host)
            has = addresses.get(host) or [
                own.get("address") or (reached if reached[0].isdigit() else f"10.9.0.{100 + number}")
            ]
            routes = [surveys.route("default", has[0].rpartition(".")[0] + ".254")]
            site.change_facts(host, addresses=[surveys.link(each, 24) for each in has], routes=routes)
        site.controller = dataclasses.replace(site.controller, claims=self.claims())
        return site
