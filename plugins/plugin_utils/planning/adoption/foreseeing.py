"""The model of a cluster that is being adopted: a formed one, whose hosts have yet to get Slipway's components.

So the ordinary planner finds the work of each host, and all that would refuse a later `site`.
"""

from __future__ import annotations

import uuid
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ....module_utils import layout
from ....module_utils.components import control_plane, etcd, worker
from ....module_utils.host.inspection import drop_ins
from ....module_utils.host.reconcile.changes import UNKNOWN
from ....module_utils.host.system.systemd import UnitState
from ...pki import authority
from ...pki.rotation import Mark
from ...settings.inventory import Inventory
from ...settings.roles import CONTROL_PLANE
from ..model import modelling
from ..model.cluster import Cluster, Host, Keys, Survey
from ..model.records import record_for
from ..plan import Controller

# As the kernel names their processes.
PROGRAMS = frozenset(name[:15] for name in (*control_plane.NAMES, *etcd.NAMES, *worker.NAMES))
# A unit that is replaced -> what tells of it in the reading.
UNITS = {"etcd": "etcd_folder", "kubelet": "has_kubelet"}


def foreseen(inventory: Inventory, surveys: Mapping[str, Survey], controller: Controller) -> Cluster:
    inventory = _with_etcd_files(inventory)
    found = modelling.build(inventory, surveys, surveys, controller)
    found = replace(found, formed=True, id=found.id if found.record else _id_of(found))
    cleared = {
        name: _without_kubeadm(survey, record_for(found, found.hosts[name])) if survey.has_kubeadm else survey
        for name, survey in surveys.items()
    }
    cluster = modelling.build(inventory, cleared, cleared, controller)
    cluster = replace(cluster, hosts={name: _trusting_kubelets(host) for name, host in cluster.hosts.items()})
    if cluster.key_holders:
        return cluster
    return replace(cluster, keys=_keys(cluster), key_holders=cluster.having(CONTROL_PLANE))


def key_sources(cluster: Cluster) -> dict[str, tuple[str, dict[str, Any]]]:
    """Slipway's path of each key that kubeadm's hosts have -> a host that has it, and what it has read of it."""
    hosts = sorted(cluster.surveyed, key=lambda host: CONTROL_PLANE in host.roles)
    wanted = authority.paths(cluster.manages_etcd)
    held = ((host.name, (host.seen.kubeadm or {}).get("keys", {})) for host in hosts if host.essential)
    return {path: (name, key) for name, keys in held for path, key in keys.items() if path in wanted}


def _with_etcd_files(inventory: Inventory) -> Inventory:
    """Those of an external etcd come with the description, and no host moves before the inventory has that."""
    settings = inventory.settings
    if not settings.etcd_endpoints:
        return inventory
    files = (settings.etcd_ca_file, settings.etcd_cert_file, settings.etcd_key_file)
    ca, certificate, key = (each or "yet to be fetched" for each in files)
    return replace(
        inventory, settings=replace(settings, etcd_ca_file=ca, etcd_cert_file=certificate, etcd_key_file=key)
    )


def _id_of(cluster: Cluster) -> str:
    """The same in each attempt, so that the backup of an earlier one is still this cluster's."""
    sources = key_sources(cluster)
    own = (sources[path][1]["digest"] for path in (layout.CA, layout.SERVICE_ACCOUNT_PUBLIC_KEY) if path in sources)
    return str(uuid.uuid5(uuid.NAMESPACE_OID, " ".join(own)))


def _keys(cluster: Cluster) -> Keys:
    held = {path: key for path, (_host, key) in key_sources(cluster).items()}
    public = {path: key["certificate"] for path, key in held.items() if key.get("certificate")}
    return Keys(dict.fromkeys(authority.paths(cluster.manages_etcd), UNKNOWN), public, Mark())


def _without_kubeadm(survey: Survey, record: dict[str, Any]) -> Survey:
    reading, facts = survey.kubeadm or {}, survey.facts
    replaced = [unit for unit, sign in UNITS.items() if reading.get(sign)]
    faults = {
        unit: [each for each in found if not (unit in replaced and drop_ins.is_own_start(unit, each))]
        for unit, found in facts.unit_faults.items()
    }
    listeners = [each for each in facts.listeners if each["program"] not in PROGRAMS]
    return replace(
        survey,
        identity=record,
        facts=replace(facts, listeners=listeners, unit_faults=faults),
        host=replace(survey.host, units={**survey.host.units, **dict.fromkeys(replaced, UnitState())}),
        has_etcd_data=bool(reading.get("etcd_folder")),
        etcd_members=reading.get("etcd_members"),
    )


def _trusting_kubelets(host: Host) -> Host:
    """kubeadm's kubelets sign their own certificates, so no API server may verify one until all have moved."""
    if (host.seen.kubeadm or {}).get("verifies_kubelets") if host.survey else True:
        return host
    flags = {"kubelet-certificate-authority": None, **host.settings.apiserver_args}
    return replace(host, settings=replace(host.settings, apiserver_args=flags))
