"""All that the planner needs from Ansible and from the controller's disk."""

from __future__ import annotations

import base64
import dataclasses
import functools
import os
import uuid
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from ...module_utils import layout
from ...module_utils.host.reconcile.resources import digest_of
from ...module_utils.kube.grants import NO_ROLE
from ..ansible_compat.templating import Templates
from ..ansible_compat.variable_sources import variables_on
from ..ansible_compat.vault import vault_secrets
from ..artifacts import bundle
from ..artifacts.software import Piece
from ..declarations import Operation
from ..pki import admin, supplied
from ..planning.model import modelling
from ..planning.model.cluster import Silence, Survey
from ..planning.plan import Backup, Controller, ForeignCluster, ListedCharts, TaskFile
from ..run import controller_process
from ..run.run_state import RunState
from ..settings.inventory import Inventory, default_output_dir
from ..settings.roles import CONTROL_PLANE
from ..settings.variables import ClusterSettings
from . import addon_sources, api_documents, backups, foreign, output_folder, placed_files, task_file
from .addons.listing import listed_charts
from .addons.model import Addons
from .addons.sources import Sources
from .claims import Claims
from .controller_files import Locator
from .manifests import Render
from .scripts import read_scripts
from .supplies import Supplies, blaming
from .variables import read_inventory, vaulted_texts


class Gathering:
    def __init__(
        self, variables: Mapping[str, Any], task: Any, render: Render, state: RunState, operation: Operation
    ) -> None:
        self.render = render
        self.state = state
        self.operation = operation
        self.problems: list[str] = []
        # A host in slipway_nodes may be in none of the groups.
        surveyed = (key.removeprefix("survey/") for key in state.keys("survey/"))
        unmatched: set[str] = set()
        self._claims = Claims(task, variables["groups"])
        inventory = read_inventory(variables, task, surveyed, self.problems, unmatched, self._claims.notice)
        self.problems += _blanks(variables, inventory, operation, unmatched)
        self.locate = Locator([variables.get("inventory_dir")])
        self._variables, self._task = variables, task
        self._vaults = vaults = vault_secrets(task.get_loader())
        reader = api_documents.Reader(self.locate, vaults)
        inventory = reader.filled(inventory, self.problems if operation.needs_files else [])
        self.supplies = Supplies(
            self._with_source(inventory.settings), self.locate, self.problems if operation.needs_files else []
        )
        self.blaming = functools.partial(blaming, self.problems)
        inventory = placed_files.with_contents(
            inventory, self.locate, vaults, self.problems if operation.needs_files else []
        )
        self.inventory = dataclasses.replace(inventory, settings=self.supplies.with_software())
        self.now = datetime.now(UTC)
        self.addons, self.network = Addons(), Addons()
        self._charts: dict[str, ListedCharts] = {}
        self.supplied_sources: dict[str, str] = {}
        self.script_contents: dict[str, str] = {}

    def answers(self, selected: set[str]) -> dict[str, Survey | Silence]:
        answers: dict[str, Survey | Silence] = {}
        for host in self.inventory.hosts:
            if record := self.state.get("survey", host):
                answers[host] = Survey.from_record(record["survey"]) if "survey" in record else Silence(**record)
            elif host in selected:
                answers[host] = Silence("Ansible could not start it; see the error above.", unreachable=False)
        return answers

    def controller(self, answers: Mapping[str, Survey | Silence], output_dir: Path, **of_play: Any) -> Controller:
        """After `manifests`. `of_play` are the fields that Ansible's play and options give."""
        holders = [each.lease["holder"] for each in answers.values() if isinstance(each, Survey) and each.lease]
        login = admin.read_login(output_dir / output_folder.KUBECONFIG)
        return Controller(
            now=self.now,
            new_cluster_id=str(uuid.uuid4()),
            is_awx_job=controller_process.is_awx_job(),
            output_dir=str(output_dir),
            admin_certificate=login.certificate if login else "",
            supplied={path: digest_of(content) for path, content in self._supplied().items()},
            payload=self._payload(answers),
            registry_cas=self._registry_cas(),
            held_versions=self.supplies.held_versions,
            network_digest=self.network.digest,
            network_has_chart=bool(self.network.charts),
            pools={**self.network.pools, **self.addons.pools},
            charts=self._charts,
            backup_file=self._backup_file(),
            backup=self._backup(),
            foreign=self._foreign(answers),
            claims=self._claims.found,
            scripts=self._scripts(),
            task_file=self._task_file(),
            program_digests=self.supplies.store.local_digests,
            # This is one of Ansible's workers; the run is its parent.
            holder=controller_process.holder(os.getppid(), self.operation.name, self.now),
            dead_holders=frozenset(holder["id"] for holder in holders if controller_process.is_dead(holder)),
            **of_play,
        )

    def manifests(self, answers: Mapping[str, Survey | Silence]) -> dict[str, dict[str, Any]]:
        """By their step: its `objects`, its `entries` and what it must `keep`. This sets `addons` and `network`."""
        sets = {}
        if self.operation.reads_manifests:
            with self.blaming("slipway_addons"):
                self.addons = self.supplies.addons(self.sources(answers))
                sets["addons"] = _for_step(self.addons, addon_sources.kept_by_site(self.inventory.given))
            with self.blaming("slipway_network_manifests"):
                record = modelling.record_of(self.inventory, answers)
                self.network = self.supplies.network(self.sources(answers, "slipway_network_manifests"), record)
                sets["network_objects"] = _for_step(self.network, addon_sources.kept_by_module())
            read = {"addons": self.addons, "network_objects": self.network}
            self._charts = {step: listed_charts(read[step], each["keep"]) for step, each in sets.items()}
        return sets

    def sources(self, answers: Mapping[str, Survey | Silence], variable: str = addon_sources.ADDONS) -> Sources:
        """For the entries of that variable."""

        def kubernetes_version() -> str:
            controller = Controller(self.now, new_cluster_id="", held_versions=self.supplies.held_versions)
            cluster = modelling.build(
                self.inventory, answers, set(answers), controller, self.operation.changes_versions
            )
            return cluster.versions["kubernetes"]

        templates = Templates(self._task.get_loader(), self._variables)

        return dataclasses.replace(
            self.supplies.sources(self.render, self.state.path("addon_sources")),
            vaults=self._vaults,
            registries=self.inventory.settings.registries,
            kubernetes_version=kubernetes_version,
            vaulted=lambda: self._vaulted(variable),
            vaulted_in=lambda template: vaulted_texts(template, self._variables, templates),
            is_bundling=self.operation.name == "bundle",
        )

    def output_dir(self, answers: Mapping[str, Survey | Silence]) -> tuple[Path, str | None]:
        """And why, if it is not the usual one."""
        usual = _output_dir(self.inventory.settings)
        surveys = [each for each in answers.values() if isinstance(each, Survey)]
        authorities = "".join({survey.certificates.get(layout.CA, "") for survey in surveys})
        addresses = {*self.addresses(), *(each["address"] for survey in surveys for each in survey.facts.addresses)}
        # kubeadm's admin.conf names only the balancer.
        theirs = {survey.kubeadm["kubelet_server"] for survey in surveys if survey.kubeadm}
        own = admin.Target([*theirs, *(layout.url(each, layout.API_PORT) for each in addresses)], authorities)
        folder = output_folder.choose(usual, own, min(self.addresses(), default="")) if surveys else usual
        return folder, None if folder == usual else (
            f"{usual} has the admin.conf of another cluster, so this one's files are in {folder}. Give each cluster "
            "its own slipway_output_dir; or, if the other is gone, delete its admin.conf."
        )

    def addresses(self) -> list[str]:
        """Of the control plane, as the inventory has them."""
        return [host.ansible_host for host in self.inventory.hosts.values() if CONTROL_PLANE in host.roles]

    def _vaulted(self, variable: str) -> Iterator[str]:
        """The vaulted texts in it. It may be set on any host, but is the same on all that have it."""
        of_play = {name: self._variables[name] for name in self._variables if name.startswith("ansible_play_")}
        for host in self.inventory.hosts:
            if variable in (raw := variables_on(host, self._task)):
                templates = Templates(self._task.get_loader(), {**raw, **of_play})
                yield from vaulted_texts(f"{{{{ {variable} }}}}", raw, templates)
                return

    def _with_source(self, settings: ClusterSettings) -> ClusterSettings:
        """One inventory may name an archive both for `bundle` to write and for `site` to read."""
        if self.operation.name != "bundle" or not settings.bundle:
            return settings
        source = self.locate(settings.bundle)
        target = self.locate(bundle.destination(settings.bundle_file, str(_output_dir(settings))))
        is_first = source == target and not source.exists()
        return dataclasses.replace(settings, bundle="") if is_first else settings

    def _backup_file(self) -> str:
        name = self.inventory.settings.backup_file
        if name and self.operation.name == "backup" and controller_process.is_awx_job() and not os.path.isabs(name):
            self.problems.append(
                f"slipway_backup_file is {name}, and an AWX job's files do not last. Give a mounted path."
            )
        return str(self.locate(name)) if name else ""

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

    def _payload(self, answers: Mapping[str, Survey | Silence]) -> dict[str, list[Piece]]:
        return {
            name: self.supplies.payload(
                listed.roles.union((survey.identity or {}).get("roles", ())),
                survey.architecture,
                survey.facts.distribution,
                tuple(listed.settings.images),
            )
            for name, listed in self.inventory.hosts.items()
            if isinstance(survey := answers.get(name), Survey) and survey.architecture
        }

    def _registry_cas(self) -> dict[str, str]:
        texts = {}
        for name, registry in self.inventory.settings.registries.items():
            with self.supplies.blaming("slipway_registries"):
                texts[name] = supplied.trusted(registry.ca_file, self.now) if registry.ca_file else ""
        return texts

    def _backup(self) -> Backup | None:
        settings = self.inventory.settings
        if self.operation.opens_backup and settings.backup_file:
            with self.blaming("slipway_backup_file"):
                path = self.locate(settings.backup_file)
                # The plan looks for any other in the surveys.
                if path.exists() or not backups.name_on_hosts(settings.backup_file):
                    return backups.describe(path, settings.backup_passphrase)
        return None

    def _foreign(self, answers: Mapping[str, Survey | Silence]) -> ForeignCluster | None:
        is_ours = any(isinstance(each, Survey) and each.identity for each in answers.values())
        if not self.operation.foreign_planner or is_ours or not self.inventory.settings.kubeconfig:
            return None
        return foreign.survey(str(self.locate(self.inventory.settings.kubeconfig)))

    def _task_file(self) -> TaskFile | None:
        if self.operation.reads_task_file and (name := self.inventory.settings.maintain_tasks):
            with self.blaming("slipway_maintain_tasks"):
                folders = [self._variables.get("inventory_dir"), os.getcwd()]
                return task_file.read(self.locate(name), folders, self._task)
        return None

    def _scripts(self) -> dict[str, list[str]]:
        scripts = {}
        for hook in self.inventory.settings.hooks:
            with self.blaming("slipway_hooks"):
                contents = read_scripts(self.locate(hook.script))
                scripts[hook.script] = list(contents)
                self.script_contents.update({path: base64.b64encode(text).decode() for path, text in contents.items()})
        return scripts


def _for_step(addons: Addons, keep: dict[str, str]) -> dict[str, Any]:
    return {"objects": addons.objects, "keep": keep, "entries": [dataclasses.asdict(each) for each in addons.entries]}


def _blanks(
    variables: Mapping[str, Any], inventory: Inventory, operation: Operation, unmatched: set[str]
) -> Iterator[str]:
    """What has come out empty, by the look of the variable as it was written."""
    if operation.foreign_planner and operation.order and "slipway_nodes" in variables and not inventory.settings.nodes:
        yield "slipway_nodes is empty. Name the nodes; or, for all of yurt_edge and yurt_cloud, leave the variable out."
    is_blank = "slipway_user_namespace" in variables and "user_namespace" not in inventory.given
    if operation.name == "kubeconfig" and is_blank and inventory.settings.user_role not in ("", NO_ROLE):
        yield "slipway_user_namespace names no namespace. For a role in the whole cluster, leave it out or give `*`."
    for name in sorted(unmatched) if operation.takes_tags else ():
        yield f"{name}: its pattern matches no file. To remove all that it has listed, set it to an empty list."


def _output_dir(settings: ClusterSettings) -> Path:
    return Path(settings.output_dir or default_output_dir(settings.cluster_name)).expanduser().absolute()
