"""Inventories with simulated hosts, for the planner's tests and its benchmark. Nothing here reaches a machine."""

import copy
import functools
import ipaddress
import json
import os
from collections.abc import Collection, Iterable, Mapping
from dataclasses import asdict, replace
from datetime import UTC, datetime, timedelta
from typing import Any, Self

from ansible_collections.slipway.k8s.plugins.module_utils import layout, signed_tokens
from ansible_collections.slipway.k8s.plugins.module_utils.components import (
    backup_schedule,
    coredns,
    kubelet_redirect,
    loadbalance,
    network,
    trust,
    yurthub,
)
from ansible_collections.slipway.k8s.plugins.module_utils.components.worker import RENEWED
from ansible_collections.slipway.k8s.plugins.module_utils.host.inspection import lasting, places
from ansible_collections.slipway.k8s.plugins.module_utils.host.inspection.facts import Facts
from ansible_collections.slipway.k8s.plugins.module_utils.host.reconcile.ledger import Entry
from ansible_collections.slipway.k8s.plugins.module_utils.host.reconcile.observation import FileState, Observation
from ansible_collections.slipway.k8s.plugins.module_utils.host.reconcile.probes import to_record
from ansible_collections.slipway.k8s.plugins.module_utils.host.reconcile.resources import (
    UNIT_DIR,
    Component,
    Delivered,
    File,
    digest_of,
)
from ansible_collections.slipway.k8s.plugins.module_utils.host.reconcile.unit_file import all_files, definition_digest
from ansible_collections.slipway.k8s.plugins.module_utils.host.records import kept
from ansible_collections.slipway.k8s.plugins.module_utils.host.records.identity import FORMED
from ansible_collections.slipway.k8s.plugins.module_utils.host.system.systemd import UnitState
from ansible_collections.slipway.k8s.plugins.module_utils.tasks.survey import WATCHED_UNITS
from ansible_collections.slipway.k8s.plugins.plugin_utils.operations import OPERATIONS
from ansible_collections.slipway.k8s.plugins.plugin_utils.pki import authority, certificates, rotation
from ansible_collections.slipway.k8s.plugins.plugin_utils.pki.certificates import Leaf
from ansible_collections.slipway.k8s.plugins.plugin_utils.planning import planner
from ansible_collections.slipway.k8s.plugins.plugin_utils.planning.checks import orphans
from ansible_collections.slipway.k8s.plugins.plugin_utils.planning.model import identities, versions
from ansible_collections.slipway.k8s.plugins.plugin_utils.planning.model.cluster import Host, Keys, Silence, Survey
from ansible_collections.slipway.k8s.plugins.plugin_utils.planning.plan import Backup, Controller, Plan
from ansible_collections.slipway.k8s.plugins.plugin_utils.planning.specs import host_specs, site_specs
from ansible_collections.slipway.k8s.plugins.plugin_utils.planning.work.host_steps import FORMING_STEPS
from ansible_collections.slipway.k8s.plugins.plugin_utils.settings import inventory
from ansible_collections.slipway.k8s.plugins.plugin_utils.settings.roles import ESSENTIAL_ROLES, ETCD, roles_by_host
from ansible_collections.slipway.k8s.plugins.plugin_utils.settings.variables import PREFIX

NOW = datetime(2026, 1, 1, tzinfo=UTC)
SUBNET = ipaddress.IPv4Network("198.18.0.0/16")
SUBNET_IPV6 = ipaddress.IPv6Network("2001:db8::/64")
NAME_SERVER = "192.0.2.53"
HOLDER = {"id": "this-run", "operation": "site", "user": "ann", "machine": "desk", "pid": 1, "since": "today"}
STAMP = [4096, 1767225600123456789, 1767225600123456789]
RETIRED = {
    "retire_local_proxy": loadbalance.names(local=True),
    "retire_coredns": coredns.NAMES,
    "retire_yurthub": yurthub.NAMES,
    "unredirect": (kubelet_redirect.NAME,),
}


def link(address: str, prefix: int, interface: str = "eth0") -> dict[str, Any]:
    return {"interface": interface, "address": address, "prefix": prefix}


def route(destination: str, gateway: str = "", interface: str = "eth0", protocol: str = "") -> dict[str, str]:
    family = "6" if ":" in destination + gateway else "4"
    where = {"destination": destination, "gateway": gateway, "interface": interface}
    return {**where, "source": "", "protocol": protocol, "family": family}


def machine(number: int) -> Facts:
    """A Debian host whose addresses end in `number`."""
    return Facts(
        system="Linux",
        machine="x86_64",
        python="/usr/bin/python3",
        python_version=[3, 11],
        root=True,
        systemd=True,
        package_manager="apt-get",
        missing_tools=[],
        distribution="debian-13",
        glibc=[2, 41],
        has_dummy_links=True,
        addresses=[link(str(subnet[number]), subnet.prefixlen) for subnet in (SUBNET, SUBNET_IPV6)],
        routes=[route("default", str(SUBNET[-2])), route(str(SUBNET)), route(str(SUBNET_IPV6))],
        listeners=[{"protocol": "tcp", "address": "0.0.0.0", "port": 22, "program": "sshd"}],
        resolvers={"/etc/resolv.conf": [NAME_SERVER]},
    )


def bare(facts: Facts) -> Survey:
    return Survey(facts, Observation(units=dict.fromkeys(WATCHED_UNITS, UnitState())))


def in_full(survey: Survey) -> Survey:
    """With the facts that a sound Debian host also tells, and that no test of the planner needs to have."""
    entries, paths = survey.host.ledger.values(), survey.host.files
    disk = {"mount": "/", "device": 2049, "free": 50 * 10**9, "noexec": False, "obstacle": ""}
    listeners = [
        {"protocol": port["protocol"], "address": port["address"] or "*", "port": port["number"], **owner}
        for entry in entries
        for owner in [{"program": entry.name, "unit": entry.unit}]
        for port in entry.ports
    ]
    configs = [{"path": network.CNI_CONFIG, "plugins": ["bridge", "portmap"], "missing": []}]
    facts = replace(
        survey.facts,
        kernel_version=[6, 12],
        kernel_release="6.12.48+deb13-amd64",
        upload_folder="~/.ansible/tmp",
        places={"/": disk, "/boot/efi": {**disk, "mount": "/boot/efi", "device": 2063}, places.HOME: disk},
        listeners=[*survey.facts.listeners, *listeners],
        unit_files={entry.unit: f"{UNIT_DIR}/{entry.unit}.service" for entry in entries if entry.unit},
        network_configs=configs if "network" in survey.host.ledger else [],
        network_programs=[os.path.basename(path) for path in paths if path.startswith(layout.CNI_BIN_DIR)],
        packet_filters={"iptables": {}, "nftables": [], "with_services": ["iptables-nft"] if entries else []},
    )
    return replace(survey, facts=facts)


class Site:
    """An inventory, and what its hosts would answer. Variables are named without `slipway_`."""

    def __init__(self, cluster_id: str = "cluster-1", **variables: Any) -> None:
        self.controller = Controller(NOW, cluster_id, holder=HOLDER)
        self.variables = variables
        self.groups: dict[str, list[str]] = {}
        self.host_variables: dict[str, dict[str, Any]] = {}
        self.surveys: dict[str, Survey] = {}
        self.unreachable: set[str] = set()
        # Path -> content.
        self.keys: dict[str, str] = {}
        # Those of the last backup.
        self.archived: dict[str, str] = {}
        self.supplied: dict[str, str] = {}
        # Address -> name, and name -> address.
        self.etcd_members: dict[str, str] = {}
        self.nodes: dict[str, str] = {}
        self.network_policies: list[str] = []
        self.policy_warning = ""

    @classmethod
    def of(cls, control_plane: int = 3, workers: int = 2, **variables: Any) -> Self:
        """Bare hosts cp1, cp2, ... and w1, w2, ..."""
        site = cls(**variables)
        for prefix, group, count in (("cp", "control_plane", control_plane), ("w", "worker", workers)):
            for number in range(1, count + 1):
                site.add(f"{prefix}{number}", group)
        return site

    def copy(self) -> Self:
        """Surveys are replaced and never changed, so the two can share them."""
        twin = copy.copy(self)
        vars(twin).update({name: copy.copy(value) for name, value in vars(self).items()})
        twin.groups = copy.deepcopy(self.groups)
        twin.host_variables = copy.deepcopy(self.host_variables)
        return twin

    def add(self, name: str, *groups: str, number: int = 0, **variables: Any) -> Self:
        """List a new, bare host, or put a known one in more groups."""
        if name not in self.surveys:
            self.surveys[name] = bare(machine(number or len(self.surveys) + 1))
        self.host_variables.setdefault(name, {}).update(variables)
        for group in groups:
            self.groups.setdefault(group, []).append(name)
        return self

    def unlist(self, name: str) -> None:
        self.groups = {group: [each for each in hosts if each != name] for group, hosts in self.groups.items()}

    def address(self, name: str) -> str:
        return str(self.surveys[name].facts.addresses[0]["address"])

    def change(self, name: str, **fields: Any) -> None:
        self.surveys[name] = replace(self.surveys[name], **fields)

    def change_facts(self, name: str, **fields: Any) -> None:
        self.change(name, facts=replace(self.surveys[name].facts, **fields))

    def change_unit(self, name: str, unit: str, **fields: Any) -> None:
        host = self.surveys[name].host
        self.change(name, host=replace(host, units={**host.units, unit: replace(host.units[unit], **fields)}))

    def change_entry(self, name: str, component: str, **fields: Any) -> None:
        host = self.surveys[name].host
        ledger = {**host.ledger, component: replace(host.ledger[component], **fields)}
        self.change(name, host=replace(host, ledger=ledger))

    def put_file(self, name: str, path: str, content: str) -> None:
        host = self.surveys[name].host
        self.change(name, host=replace(host, files={**host.files, path: FileState(digest_of(content), 0o644)}))

    def stop(self, name: str, unit: str) -> None:
        self.change_unit(name, unit, state="inactive")

    def lose_etcd_data(self, name: str) -> None:
        self.stop(name, "etcd")
        self.change(name, has_etcd_data=False)

    def wipe(self, name: str) -> None:
        """A fresh machine takes its place, at the same address."""
        self.surveys[name] = bare(self.surveys[name].facts)

    def wait(self, time: timedelta) -> None:
        self.controller = replace(self.controller, now=self.controller.now + time)

    def raw_variables(self, **extra: Any) -> dict[str, dict[str, Any]]:
        """By host, as Ansible has them."""
        return {
            name: {PREFIX + key: value for key, value in {**self.variables, **own, **extra}.items()}
            for name, own in self.host_variables.items()
        }

    def answers(self) -> dict[str, Survey | Silence]:
        """Of the listed hosts. Running members add what they know of the cluster."""
        members = {address: {"name": name, "learner": False} for address, name in self.etcd_members.items()}
        nodes = {name: {"address": address, "ready": True} for name, address in self.nodes.items()}
        answers: dict[str, Survey | Silence] = {}
        for name in dict.fromkeys(name for hosts in self.groups.values() for name in hosts):
            survey = self.surveys[name]
            if survey.serves("etcd") and survey.etcd_members is None:
                survey = replace(survey, etcd_members=members)
            if survey.serves("kube-apiserver") and survey.nodes is None:
                survey = replace(survey, nodes=nodes)
            if survey.serves("kube-apiserver"):
                held = {"names": self.network_policies, "more": False, "warning": self.policy_warning}
                survey = replace(survey, network_policies=held)
            answers[name] = Silence("Connection timed out") if name in self.unreachable else survey
        return answers

    def plan(self, operation: str = "site", limit: Collection[str] | None = None, **extra: Any) -> Plan:
        """`extra` are variables for this run only."""
        problems: list[str] = []
        listed = inventory.read(roles_by_host(self.groups), self.raw_variables(**extra), problems)
        selected = set(listed.hosts if limit is None else limit)
        asked = selected | {name for name, host in listed.hosts.items() if host.roles & ESSENTIAL_ROLES}
        answers = {name: answer for name, answer in self.answers().items() if name in asked}
        return planner.plan(OPERATIONS[operation], listed, answers, selected, self.controller, problems)

    def run(self, operation: str = "site", **extra: Any) -> Self:
        return self.apply(self.plan(operation, **extra))

    def apply(self, plan: Plan, only: Collection[str] | None = None) -> Self:
        """Let every step succeed. With `only`, the run is cut short after those hosts."""
        self._update_keys(plan)
        hosts = [plan.hosts[name] for name in plan.host_steps if only is None or name in only]
        for step in ("etcd_prune", "etcd_leave"):
            for address in _arguments(plan, step).get("remove", ()):
                del self.etcd_members[address]
        self.policy_warning = _arguments(plan, "policy_warning").get("message", self.policy_warning)
        if any(plan.host_steps[host.name].keys() & {"restore_swap", "recover_swap"} for host in hosts):
            self.etcd_members = {}
        for host in hosts:
            steps = plan.host_steps[host.name]
            if "clean" in steps:
                self.wipe(host.name)
                continue
            self.surveys[host.name] = _Machine(self, plan, host).after_steps()
            if ETCD in host.roles and steps.keys() & {"etcd", "etcd_join"}:
                self.etcd_members[host.address] = host.node_name
            if "worker" in steps:
                self.nodes[host.node_name] = host.address
        if only is None and (giving := [host for host in hosts if "give_back" in plan.host_steps[host.name]]):
            self.keys = rotation.give_back(self.keys)
            self.surveys.update({host.name: _Machine(self, plan, host).after_giving_back() for host in giving})
        for name in _arguments(plan, "delete_nodes").get("nodes", ()):
            self.nodes.pop(name, None)
        return self

    def backup(self) -> Backup:
        cluster = self.plan("status").cluster
        running = {name: max(versions.running(cluster, name), default=each) for name, each in cluster.versions.items()}
        record = cluster.key_holders[0].seen.identity or {}
        settings = {name: value for each in cluster.key_holders[0].seen.kept.values() for name, value in each.items()}
        self.archived = dict(self.keys)
        return Backup(record, running, self.controller.now.timestamp(), Keys.of(self.keys), kept=settings)

    def _update_keys(self, plan: Plan) -> None:
        arguments = _arguments(plan, "authority")
        if arguments.get("source") == "new":
            made = _new_keys(plan.cluster.id, self.controller.now)
            self.keys = {path: made[path] for path in arguments["paths"]}
        if arguments.get("source") == "backup":
            kept = {path: self.keys[path] for path in arguments["lent"] if path in self.keys}
            self.keys = authority.merged(self.archived or self.keys, {**kept, **arguments["rebuilt"]})
        if arguments.get("archived") == "borrow":
            self.keys = rotation.borrow(self.keys, self.archived)
        if arguments.get("give_back"):
            self.keys = rotation.give_back(self.keys)
        if stage := arguments.get("advance"):
            self.keys = rotation.advance(self.keys, stage, {}, self.controller.now)


@functools.cache
def _new_keys(_cluster_id: str, now: datetime) -> dict[str, str]:
    """Remembered, since an RSA key takes longer to make than a small cluster to plan."""
    return authority.create({}, now)


def _arguments(plan: Plan, step: str) -> dict[str, Any]:
    return plan.cluster_steps[step].arguments if step in plan.cluster_steps else {}


class _Machine:
    """One host under its steps. It gets only what they carry, so a step that the plan forgot shows in the next."""

    def __init__(self, site: Site, plan: Plan, host: Host) -> None:
        self._site, self._cluster, self._host = site, plan.cluster, host
        self._steps = {name.removesuffix("_join"): step for name, step in plan.host_steps[host.name].items()}
        self._lenders = _arguments(plan, "lend_keys").get("paths", {})
        self._before = site.surveys[host.name]
        observed = self._before.host
        self._ledger, self._files, self._units = dict(observed.ledger), dict(observed.files), dict(observed.units)
        self._settings = dict(observed.settings)
        self._kept = dict(self._before.kept)
        self._certificates = dict(self._before.certificates)
        self._problems = dict(self._before.problems)
        self._identity = self._before.identity
        self._rotation, self._token_keys = self._before.rotation, self._before.token_keys
        self._hub_joined_at = self._before.hub_joined_at
        # Path -> digest.
        self._staged: dict[str, str] = {}

    def after_steps(self) -> Survey:
        steps = self._steps
        for name in ("credentials", "record"):
            if name in steps:
                self._receive_credentials(steps[name].arguments)
        if "binaries" in steps:
            sent = steps["binaries"].arguments
            self._staged.update({path: digest_of(f"{path} {release}") for path, release in sent["programs"].items()})
            self._staged.update({file["path"]: file["digest"] for file in sent["files"]})
        for part in host_specs.slices(self._cluster, self._host, self._site.controller):
            if part.step in steps:
                self._remove(set(part.names) - {component.name for component in part.components})
                for component in part.components:
                    self._install(component)
        self._remove(name for step, names in RETIRED.items() if step in steps for name in names)
        if "yurthub_start" in steps:
            hub = steps["yurthub_start"].arguments
            self._hub_joined_at = hub["servers"][0] if hub["bootstrap"] == "token" else ""
            for path in (layout.HUB_SERVING_CERTIFICATE, layout.HUB_CLIENT_CERTIFICATE):
                self._certificates[path] = self._issue(Leaf(path, "ca", f"system:node:{self._host.node_name}"))
        if self._identity and steps.keys() & set(FORMING_STEPS):
            self._identity = {**self._identity, "state": FORMED}
        return self._survey()

    def after_giving_back(self) -> Survey:
        reload = self._steps["reload_keys"]
        self._receive_credentials({**self._steps["give_back"].arguments, "copies": rotation.BORROWING})
        self._steps = {"control_plane": reload}
        return self.after_steps()

    def _survey(self) -> Survey:
        entries = self._ledger.values()
        directories = sorted({path for entry in entries for path in entry.needs_directories})
        packages = sorted({name for entry in entries for name in entry.needs_packages})
        return replace(
            self._before,
            host=Observation(self._ledger, self._files, directories, self._units, packages, settings=self._settings),
            identity=self._identity,
            problems=self._problems,
            kept={name: settings for name, settings in self._kept.items() if settings and name in self._ledger},
            certificates=self._certificates,
            has_etcd_data=self._before.has_etcd_data or "etcd" in self._steps,
            has_state=True,
            backups=self._backups(),
            backup_policy=self._backup_policy(),
            rotation=self._rotation,
            token_keys=self._token_keys,
            hub_joined_at=self._hub_joined_at,
            hub_has_old_ca=self._before.hub_has_old_ca and "yurthub_start" not in self._steps,
        )

    def _backups(self) -> list[str]:
        arguments = {name: step.arguments for name, step in self._steps.items()}
        names = [each["name"] for each in arguments.get("backup_take", {}).get("copies", ())]
        names += [arguments["upgrade_backup"]["name"]] if "upgrade_backup" in arguments else []
        if (
            unpacking := arguments.get("restore_unpack") or arguments.get("recover_unpack")
        ) and self._before.has_etcd_data:
            names.append(unpacking["keep_as"]["name"])
        return sorted({*self._before.backups, *names})

    def _backup_policy(self) -> dict[str, Any] | None:
        if "backup_schedule" not in self._steps:
            return self._before.backup_policy
        spec = self._steps["backup_schedule"].arguments
        known = ["keep", *["command"] * (not spec["withheld"])] if spec["schedule"] != backup_schedule.NEVER else []
        age = (NOW - self._site.controller.now).total_seconds()
        return {**{name: spec[name] for name in ("schedule", *known)}, "intact": True, "age": age}

    def _receive_credentials(self, arguments: Mapping[str, Any]) -> None:
        self._identity = arguments["identity"]
        known = {**self._site.supplied, **self._site.keys, **site_specs.secret_files(self._cluster, self._host)}
        lent = {path: host for host, paths in self._lenders.items() for path in paths if path not in known}
        copies = arguments.get("copies", ())
        self._staged.update(
            {path: self._cluster.hosts[lent[path]].seen.host.files[path].digest for path in copies if path in lent}
        )
        contents = {path: known[path] for path in copies if path not in lent}
        links = {path: link for link, path in RENEWED.items()}
        for leaf in (Leaf(**fields) for fields in arguments.get("leaves", ())):
            if leaf.name in links:
                self._certificates[links[leaf.name]] = self._issue(leaf)
            else:
                pem = self._issue(leaf)
                contents.update({layout.certificate(leaf.name): pem, layout.key(leaf.name): f"the key of {pem}"})
        if arguments.get("bootstrap_endpoint"):
            for path, leaf in identities.kubelet_leaves(self._host).items():
                self._certificates[path] = self._issue(leaf)
        self._staged.update({path: digest_of(content) for path, content in contents.items()})
        self._certificates.update({path: content for path, content in contents.items() if path.endswith(".crt")})
        if layout.ROTATION in contents:
            self._rotation = json.loads(contents[layout.ROTATION])
        if layout.SERVICE_ACCOUNT_PUBLIC_KEY in contents:
            self._token_keys = signed_tokens.key_ids(contents[layout.SERVICE_ACCOUNT_PUBLIC_KEY])
        if "trust" in arguments:
            self._install(trust.component(arguments["trust"]))

    def _issue(self, leaf: Leaf) -> str:
        keys, life = self._site.keys, timedelta(seconds=self._cluster.settings.certificate_life)
        issuer = keys[layout.certificate(leaf.issuer)], keys[layout.key(leaf.issuer)]
        return certificates.issue(leaf, *issuer, self._site.controller.now, life)[0]

    def _install(self, component: Component) -> None:
        texts = all_files(component)
        self._files.update({file.path: FileState(digest_of(file.content), file.mode) for file in texts})
        for item in component.delivered:
            digest = self._staged.get(item.path) or self._files[item.path].digest
            self._files[item.path] = FileState(digest, item.mode, [item.owner] if item.owner else [])
        items: list[File | Delivered] = [*texts, *component.delivered]
        owned = {item.path: {"digest": self._files[item.path].digest, "stamp": STAMP} for item in items}
        self._ledger[component.name] = Entry(
            component.name,
            component.version,
            files=owned,
            reads=[path for path in component.watched if path not in owned],
            data=dict.fromkeys(component.data),
            sysctls=dict.fromkeys(component.sysctls, "0"),
            needs_directories=sorted(component.directories),
            needs_packages=list(component.packages),
            unit=component.unit.name if component.unit else "",
            ports=[asdict(port) for port in component.ports],
            probes=[to_record(probe) for probe in component.probes],
            teardown=list(component.teardown),
            afterwards=list(component.afterwards),
            settled=True,
        )
        self._problems.pop(component.name, None)
        remembered = (file.content for file in texts if file.path == kept.path_of(component.name))
        self._kept[component.name] = json.loads(next(remembered, "{}")).get("settings")
        if component.name in lasting.NAMES:
            self._settings[component.name] = orphans.wanted(component)
        if unit := component.unit:
            started = {
                path: self._files[path].digest for path in (unit.path, *component.watched) if path in self._files
            }
            started["definition"] = definition_digest(unit)
            self._units[unit.name] = UnitState(exists=True, state="active", enabled=True, started=started)

    def _remove(self, names: Iterable[str]) -> None:
        for entry in filter(None, [self._ledger.pop(name, None) for name in names]):
            self._files = {path: state for path, state in self._files.items() if path not in entry.files}
            self._settings.pop(entry.name, None)
            if entry.unit:
                self._units[entry.unit] = UnitState()
