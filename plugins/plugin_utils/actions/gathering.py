"""All that the planner needs from Ansible and from the controller's disk."""

from __future__ import annotations

import base64
import contextlib
import os
import uuid
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from ansible.errors import AnsibleError

from ...module_utils.components import layout
from ...module_utils.errors import SlipwayError
from ...module_utils.host.resources import digest_of
from .. import controller_process
from ..artifacts.store import Artifact, Store, default_cache
from ..pki import supplied
from ..planning.model import Silence, Survey
from ..planning.plan import Controller
from ..run_state import RunState
from ..scripts import read_scripts
from ..settings import inventory as inventories
from ..settings.inventory import Inventory
from ..settings.roles import roles_by_host
from ..settings.variables import PREFIX
from .controller_files import Locator, read_manifests


@dataclass
class Gathering:
    variables: Mapping[str, Any]
    templar: Any
    state: RunState
    operation: str
    problems: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.inventory = self._inventory()
        settings = self.inventory.settings
        self.locate = Locator([self.variables.get("inventory_dir")])
        self.store = Store(default_cache(), settings.mirror, self.locate(settings.bundle) if settings.bundle else None)
        self.now = datetime.now(UTC)
        self.supplied_sources: dict[str, str] = {}
        self.script_contents: dict[str, str] = {}

    @contextlib.contextmanager
    def blaming(self, variable: str) -> Iterator[None]:
        try:
            yield
        except SlipwayError as error:
            self.problems.append(f"{variable}: {error}")
        except OSError as error:
            self.problems.append(f"{variable}: {error.filename}: {error.strerror}.")

    def answers(self, selected: set[str]) -> dict[str, Survey | Silence]:
        answers: dict[str, Survey | Silence] = {}
        for host in self.inventory.hosts:
            if record := self.state.get("survey", host):
                answers[host] = Survey.from_record(record["survey"]) if "survey" in record else Silence(**record)
            elif host in selected:
                answers[host] = Silence("Ansible could not start it; see the error above.", unreachable=False)
        return answers

    def controller(self, answers: Mapping[str, Survey | Silence], check_mode: bool) -> Controller:
        holders = [each.lease["holder"] for each in answers.values() if isinstance(each, Survey) and each.lease]
        return Controller(
            now=self.now,
            new_cluster_id=str(uuid.uuid4()),
            check_mode=check_mode,
            output_dir=str(self.output_dir()),
            supplied={path: digest_of(content) for path, content in self._supplied().items()},
            images=self._images(),
            scripts=self._scripts(),
            program_digests=self.store.local_digests,
            # This is one of Ansible's workers; the run is its parent.
            holder=controller_process.holder(os.getppid(), self.operation, self.now),
            dead_holders=frozenset(holder["id"] for holder in holders if controller_process.is_dead(holder)),
        )

    def addons(self) -> list[dict[str, Any]]:
        if self.operation != "site":
            return []
        with self.blaming("slipway_addons"):
            return read_manifests(self.inventory.settings.addons, self.locate, self.templar)
        return []

    def output_dir(self) -> Path:
        settings = self.inventory.settings
        return Path(settings.output_dir or f"~/.slipway/{settings.cluster_name}").expanduser().absolute()

    def _inventory(self) -> Inventory:
        hostvars = self.variables["hostvars"]
        roles = roles_by_host(self.variables["groups"])
        # A host to delete may have left its groups already.
        surveyed = (key.removeprefix("survey/") for key in self.state.keys("survey/"))
        roles.update({host: set() for host in surveyed if host not in roles and self.operation == "delete"})
        # `hostvars` lacks the variables of plays, such as those on an `import_playbook`.
        own = hostvars.raw_get(self.variables["inventory_hostname"])
        of_play = [name for name in self.variables if name.startswith(PREFIX) and self.variables[name] != own.get(name)]
        overlay = {name: self.variables[name] for name in of_play}
        variables = {host: self._resolved(host, {**hostvars.raw_get(host), **overlay}) for host in roles}
        return inventories.read(roles, variables, self.problems)

    def _resolved(self, host: str, raw: dict[str, Any]) -> dict[str, Any]:
        templar = self.templar.copy_with_new_env(available_variables={"hostvars": self.variables["hostvars"], **raw})
        resolved = {}
        for name in (name for name in raw if name.startswith(PREFIX) or name == "ansible_host"):
            try:
                resolved[name] = templar.template(raw[name])
            except AnsibleError as error:
                self.problems.append(f"{host}: {name} cannot be worked out: {error.message}")
        return resolved

    def _supplied(self) -> dict[str, str]:
        settings, contents = self.inventory.settings, {}
        if settings.ca_dir:
            with self.blaming("slipway_ca_dir"):
                sources = supplied.ca_sources(self.locate(settings.ca_dir))
                contents.update(supplied.load(sources, self.now))
                self.supplied_sources.update(sources)
        etcd_files = {
            layout.ETCD_CA: settings.etcd_ca_file,
            layout.certificate(supplied.ETCD_CLIENT): settings.etcd_cert_file,
            layout.key(supplied.ETCD_CLIENT): settings.etcd_key_file,
        }
        if settings.etcd_endpoints and all(etcd_files.values()):
            with self.blaming("the files for slipway_etcd_endpoints"):
                sources = {path: str(self.locate(name)) for path, name in etcd_files.items()}
                self.supplied_sources.pop(layout.key("etcd/ca"), None)
                contents.update(supplied.load(sources, self.now))
                self.supplied_sources.update(sources)
        return contents

    def _images(self) -> dict[str, Artifact]:
        images = {}
        for name in sorted({name for host in self.inventory.hosts.values() for name in host.settings.images}):
            with self.blaming("slipway_images"):
                images[name] = self.store.local_file(self.locate(name))
        return images

    def _scripts(self) -> dict[str, list[str]]:
        scripts = {}
        for hook in self.inventory.settings.hooks:
            with self.blaming("slipway_hooks"):
                contents = read_scripts(self.locate(hook.script))
                scripts[hook.script] = list(contents)
                self.script_contents.update({path: base64.b64encode(text).decode() for path, text in contents.items()})
        return scripts
