"""Planning one pass of `adopt`: put hosts back, move them from kubeadm, or finish."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from ....module_utils import layout
from ....module_utils.host.reconcile.changes import UNKNOWN
from ....module_utils.host.records.adoption import COMMITTED, MOVED, MOVING
from ...pki import certificates, rotation
from ...settings.inventory import listing
from ...settings.roles import CONTROL_PLANE
from ..adoption import describing, foreseeing, moving, objects
from ..adoption.describing import writing
from ..checks import cluster_checks, confirming, host_checks
from ..model import backup_policy
from ..model.cluster import Answers, Cluster, Host, Silence, Survey
from ..plan import Controller, Plan, Work
from ..work import backup_copies, rekeying
from . import converging
from .rotating import NOTHING

BACK = "slipway_adopt_back"
STILL_DOWN = (
    "No API server answered, so the hosts were given kubeadm's files and programs without being awaited. Repair the "
    f"cluster as you would under kubeadm: each archive in {layout.BACKUP_DIR} has a snapshot of etcd. Then run this "
    "command again."
)


def plan(cluster: Cluster, answers: Answers, controller: Controller, problems: list[str]) -> Plan:
    passes = {"back": _back, "move": _move, "finish": _finish}
    result = passes[controller.stage](cluster, answers, controller, problems)
    return result or Plan(cluster, NOTHING, read_only=True)


def _at(cluster: Cluster, *stages: str) -> list[Host]:
    return [host for host in cluster.surveyed if host.seen.adoption in stages]


def _silent(answers: Answers) -> Iterator[str]:
    for name, answer in sorted(answers.items()):
        if isinstance(answer, Silence):
            yield (
                f"{name}: it gave no answer, and adopt needs every host. If it is gone for good, delete its Node and "
                f"any etcd member, and take it out of the inventory. {host_checks.explained(answer.reason)}"
            )


def _back(cluster: Cluster, answers: Answers, controller: Controller, problems: list[str]) -> Plan | None:
    """A host that a killed run has left on its way first returns, so that the next pass meets only whole ones."""
    is_asked = cluster.settings.adopt_back
    # Those that are broken go first, since the gates of the others may need them.
    hosts = moving.in_order(_at(cluster, MOVING, *[MOVED] * is_asked))[::-1]
    hosts.sort(key=lambda host: not (host.seen.adoption == MOVING or host.seen.problems))
    if is_asked and (_at(cluster, COMMITTED) or (cluster.formed and not hosts)):
        problems.append(f"All hosts have moved, so there is no way back to kubeadm. Take {BACK} away.")
    if problems or not (hosts or is_asked):
        return None
    if not controller.check_mode:
        problems += cluster_checks.unconfirmed(
            cluster, f"adopt puts {listing(h.name for h in hosts) or 'no host'} back"
        )
    problems += [*confirming.mistaken(cluster, hosts), *_expired(hosts, controller)]
    result = Plan(cluster, "go back to kubeadm" if is_asked else "put back what the last run has left half moved")
    if controller.check_mode:
        return replace(result, read_only=True, notes=[f"{host.name}: put it back as kubeadm had it" for host in hosts])
    is_down = is_asked and not any(host.seen.kubeadm_cluster for host in cluster.surveyed)
    moving.add_return(result, hosts, is_down)
    if is_asked:
        result.shortfalls += [*_silent(answers), *[STILL_DOWN] * is_down]
        servers = [host for host in cluster.having(CONTROL_PLANE) if host.survey and host.seen.kubeadm]
        if servers and not result.shortfalls:
            result.assign(api_server=servers[:1])
            objects.add_return(result)
        result.advice.append(f"The cluster is kubeadm's again. Any backups stay in {layout.BACKUP_DIR}.")
    return result


def _expired(hosts: list[Host], controller: Controller) -> Iterator[str]:
    for host in (host for host in hosts if host.seen.adoption == MOVED):
        held = ((host.seen.kubeadm or {})[name] for name in ("api_certificate", "etcd_certificate"))
        if any((end := certificates.expiry(pem or "")) and end < controller.now for pem in held):
            yield f"{host.name}: its certificates from kubeadm have expired, so it cannot go back. Take {BACK} away."


def _move(cluster: Cluster, answers: Answers, controller: Controller, problems: list[str]) -> Plan | None:
    if cluster.settings.adopt_back:
        return None
    problems += _silent(answers)
    waiting = [host.name for host in cluster.surveyed if host.seen.has_kubeadm]
    if not (problems or waiting or cluster.formed):
        problems.append("No host is in a cluster of kubeadm's, so there is none to adopt. `site` builds a new one.")
    if cluster.formed and waiting and not _at(cluster, MOVING, MOVED):
        problems.append(
            f"{listing(waiting)}: kubeadm has set these up, but the cluster is Slipway's already. Run `kubeadm reset` "
            "on them, and `join` them."
        )
    is_over = _at(cluster, COMMITTED) or not (waiting or _at(cluster, MOVED))
    # In check mode, the pass before this one has not put such a host back.
    if problems or is_over or _at(cluster, MOVING):
        return None
    assert controller.inventory is not None
    inventory, surveys = controller.inventory, {name: it for name, it in answers.items() if isinstance(it, Survey)}
    found = describing.describe(inventory, surveys)
    disagreements = found.disagreements(inventory)
    obstacles = [*found.obstacles, *disagreements, *_unfit(cluster)]
    seen = {name: found.seen(survey) for name, survey in surveys.items()}
    foreseen = foreseeing.foreseen(found.filled(inventory), seen, controller)
    whole = converging.site(foreseen, {h.name: h.seen for h in foreseen.surveyed}, controller, obstacles)
    hosts = moving.in_order([foreseen.hosts[name] for name in waiting])
    result = Plan(foreseen, "take it over from kubeadm", warnings=whole.warnings)
    result.notes += [*(f"Keeps: {line}" for line in found.keeps), *(f"Replaces: {line}" for line in found.replaces)]
    result.notes += [f"Moves, one at a time: {', '.join(host.name for host in hosts)}."] * bool(hosts)
    owed = []
    if missing := found.missing(inventory):
        owed.append(
            f"The inventory lacks {listing(missing, 100)}, which describe the cluster. Read {writing.path(controller)}"
            ", and add it with a second `-i` to this and every later run, or copy it into your inventory."
        )
    if missing or disagreements:
        writing.add(result, found, controller)
    owed += cluster_checks.unconfirmed(foreseen, "adopt restarts etcd, the control plane and every kubelet")
    if obstacles or (owed and not controller.check_mode):
        result.refusals = [*obstacles, *owed]
    elif controller.check_mode:
        result.advice += ["Nothing stands in the way.", *owed]
    elif hosts:
        moving.add(result, whole, hosts, controller)
        return result
    return replace(result, read_only=True)


def _unfit(cluster: Cluster) -> Iterator[str]:
    for host in _at(cluster, MOVED):
        for name, problem in host.seen.problems.items():
            yield f"{host.name}: it has moved, and its {name} is unhealthy: {problem}. Mend that, or set {BACK}."
        down = [e.unit for e in host.seen.host.ledger.values() if e.unit and not host.seen.host.units[e.unit].active]
        if down:
            yield f"{host.name}: it has moved, and {listing(down)} does not run. Start that, or set {BACK}."
    if edge := [host.name for host in cluster.surveyed if host.yurt_mode]:
        yield f"{listing(edge)}: take these out of yurt_edge and yurt_cloud, and `convert` them after the adoption."


def _finish(cluster: Cluster, answers: Answers, controller: Controller, problems: list[str]) -> Plan | None:
    """`site`, after what takes away the way back."""
    hosts = _at(cluster, MOVED, COMMITTED)
    is_early = _at(cluster, MOVING) or any(host.seen.has_kubeadm for host in cluster.surveyed)
    if cluster.settings.adopt_back or is_early or (controller.check_mode and hosts):
        return None
    if not hosts:
        return Plan(cluster, NOTHING, read_only=True, advice=["The cluster is Slipway's. Use `site` for it."])
    problems += [*_silent(answers), *cluster_checks.unconfirmed(cluster, "adopt ends the way back to kubeadm")]
    readings = [host.seen.kubeadm or {} for host in hosts if CONTROL_PLANE in host.roles]
    was_plain = any(layout.ENCRYPTION_CONFIG not in reading["keys"] for reading in readings)
    # Every API server can read with the key by now, so all may begin to write with it.
    if encrypts := bool(was_plain and cluster.keys and not cluster.keys.mark.serial):
        assert cluster.keys is not None
        digests = {**cluster.keys.digests, **dict.fromkeys(rotation.BORROWING, UNKNOWN)}
        cluster = replace(cluster, keys=replace(cluster.keys, digests=digests, mark=cluster.keys.mark.next()))
    result = converging.site(cluster, answers, controller, problems, key_options={"encrypt": encrypts})
    if problems:
        return result
    result.heading = "finish the adoption"
    for host in hosts:
        result.add(host, "commit", Work({"is_server": CONTROL_PLANE in host.roles}, ["end its way back"], halts=True))
        result.add(host, "close_adoption", Work({}))
    result.assign(finishing=hosts)
    objects.add_takeover(result)
    if was_plain:
        rekeying.add_encryption(result)
    backup_copies.add(result)
    result.shortfalls += backup_policy.shortfalls(result.cluster)
    result.advice.append("The cluster is Slipway's now. Do not run kubeadm or Kubespray on it again.")
    return result
