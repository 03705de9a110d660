"""Cluster DNS: its address, its pods, and the name servers behind it."""

from __future__ import annotations

import ipaddress
import re
from collections.abc import Iterator

from .....module_utils.components.pieces.checks import is_address
from .....module_utils.host.adoption.cluster_reading import DNS_LABELS
from .....module_utils.host.inspection.facts import RESOLVER_FILES
from ....artifacts.version_table import COREDNS_REPOSITORY
from ....declarations import CLUSTER
from ....settings.inventory import listing
from . import configs, corefile
from .draft import Draft, Json

SERVICES = ("kube-dns", "coredns")
PORTS = {"dns": "53/UDP", "dns-tcp": "53/TCP"}
MOST_MEMORY = 512 * 2**20
UNITS = {"": 1, "k": 1e3, "M": 1e6, "G": 1e9, "T": 1e12, "Ki": 2**10, "Mi": 2**20, "Gi": 2**30, "Ti": 2**40}
# What Slipway's pods have too, or what no longer exists.
TOLERATED = {"CriticalAddonsOnly", "node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master"}


def describe(draft: Draft) -> None:
    if draft.api is None:
        return
    found = draft.api["dns"]
    addresses = {found["services"][name]["address"] for name in SERVICES if name in found["services"]}
    if len(addresses) != 1 or found["deployment"] is None:
        draft.refuse(
            CLUSTER,
            "Slipway takes over DNS from the Deployment coredns in kube-system, behind one Service kube-dns or coredns "
            "with the label k8s-app=kube-dns, and the cluster has not just these. Install kubeadm's with `kubeadm init "
            "phase addon coredns`.",
        )
        return
    draft.want(CLUSTER, "dns_mode", "pod")
    # The cluster's NetworkPolicies allow this one.
    draft.want(CLUSTER, "dns_port", 53)
    draft.want(CLUSTER, "dns_address", addresses.pop())
    _pods(draft, found["deployment"])
    _neighbours(draft, found)
    asked = {each for host in draft.nodes for each in configs.of_kubelet(draft, host).get("clusterDNS") or ()}
    if caches := asked - {address(draft)}:
        draft.keep(
            CLUSTER, f"Pods still ask {listing(caches)} for names. What answers there, such as NodeLocal DNS, stays."
        )
    upstreams = corefile.describe(draft, found["files"])
    _upstreams(draft, upstreams, caches)
    draft.replace(CLUSTER, f"CoreDNS's pods and Corefile become Slipway's, with the same image, at {address(draft)}.")


def address(draft: Draft) -> str:
    return str(draft.value("dns_address") or ipaddress.ip_network(draft.value("service_cidr").split(",")[0])[10])


def _pods(draft: Draft, deployment: Json) -> None:
    repository, _colon, tag = deployment["image"].rpartition(":")
    version = re.fullmatch(r"v?(\d+\.\d+\.\d+)", tag)
    # So that a later slipway_coredns_version has an effect.
    is_official = bool(version) and repository == COREDNS_REPOSITORY and tag.startswith("v")
    if version:
        draft.want(CLUSTER, "coredns_version", version.group(1), is_free=not is_official)
    draft.want(CLUSTER, "coredns_image", deployment["image"], is_free=True, is_implied=is_official)
    draft.want(CLUSTER, "dns_replicas", min(max(deployment["replicas"], 1), 100), is_free=True)
    for fault in _faults(deployment):
        draft.refuse(CLUSTER, f"The Deployment coredns has {fault}.")
    if deployment["placement"]:
        draft.replace(
            CLUSTER, f"CoreDNS's pods lose their {listing(deployment['placement'])}, and just prefer to be apart."
        )
    if chosen := deployment["node_selector"].keys() - {"kubernetes.io/os"}:
        draft.replace(CLUSTER, f"CoreDNS's pods lose their nodeSelector for {listing(chosen)}.")
    if tolerated := set(deployment["tolerations"]) - TOLERATED:
        draft.replace(CLUSTER, f"CoreDNS's pods no longer tolerate {listing(tolerated)}.")


def _faults(deployment: Json) -> Iterator[str]:
    if deployment["selector"] != {"matchLabels": DNS_LABELS}:
        yield "another selector than k8s-app=kube-dns. Make it anew with that one"
    if not PORTS.items() <= deployment["ports"].items():
        yield "no ports named dns and dns-tcp at 53. Add them"
    if extras := [*deployment["containers"], *deployment["volumes"]]:
        yield f"further containers or volumes, {listing(extras)}, which Slipway's pods lack. Remove them"
    if deployment["host_network"]:
        yield "hostNetwork, which Slipway's pods lack. Remove it"
    if deployment["has_pull_secrets"]:
        yield "imagePullSecrets, which Slipway's pods lack. Move them to the ServiceAccount coredns"
    if deployment["repels"]:
        yield "a required podAntiAffinity, which could leave the pods that replace these no node. Make it preferred"
    limit = re.fullmatch(r"([0-9.]+)([kMGT]|[KMGT]i|)", deployment["memory"])
    if limit and float(limit[1]) * UNITS[limit[2]] > MOST_MEMORY:
        yield f"a memory limit of {deployment['memory']}, and Slipway's pods 512Mi. Lower it, if they can do with that"


def _neighbours(draft: Draft, found: Json) -> None:
    if opened := [name for name in SERVICES if found["services"].get(name, {}).get("is_open")]:
        draft.refuse(
            CLUSTER,
            f"The Service {listing(opened)} can be reached from outside, and Slipway keeps other machines from cluster "
            "DNS. Make it a plain ClusterIP, without externalIPs.",
        )
    if lost := {each for name in SERVICES for each in found["services"].get(name, {}).get("extras", ())}:
        draft.replace(CLUSTER, f"The DNS Service loses its {listing(lost)}.")
    if budgets := set(found["budgets"]) - {"coredns"}:
        draft.refuse(
            CLUSTER,
            f"The PodDisruptionBudget {listing(budgets)} covers CoreDNS, and beside Slipway's own no pod of it could "
            "be evicted. Delete it.",
        )
    if found["scalers"]:
        draft.refuse(
            CLUSTER,
            f"The HorizontalPodAutoscaler {listing(found['scalers'])} would fight slipway_dns_replicas. Delete it.",
        )
    if found["autoscalers"]:
        draft.replace(CLUSTER, f"{listing(found['autoscalers'])} is deleted, and slipway_dns_replicas sets the number.")


def _usable(draft: Draft, server: str) -> bool:
    if not is_address(server):
        return False
    parsed = ipaddress.ip_address(server)
    return not (parsed.is_loopback or parsed.is_unspecified or server == address(draft))


def _upstreams(draft: Draft, named: list[str], caches: set[str]) -> None:
    """CoreDNS's pods have read the resolver file of their kubelets. Slipway's are told the control plane's servers."""
    servers = [host for host in draft.running("kube-apiserver") if host in draft.nodes]
    theirs = [each for host in servers for each in draft.readings[host]["kubelet"]["nameservers"]]
    # Kubespray puts its node-local cache there, which would ask CoreDNS in turn.
    theirs = [each for each in dict.fromkeys(theirs) if _usable(draft, each) and each not in caches]
    ours = set()
    for host in servers:
        files = (draft.surveys[host].facts.resolvers.get(path, []) for path in RESOLVER_FILES)
        ours.update(next(filter(None, ([each for each in own if _usable(draft, each)] for own in files)), []))
    if chosen := named or (theirs if set(theirs) != ours else []):
        draft.want(CLUSTER, "dns_upstreams", chosen, is_free=True)
        draft.keep(CLUSTER, f"CoreDNS still forwards to {listing(chosen)}, which slipway_dns_upstreams now names.")


def resolver_file(draft: Draft, host: str) -> str:
    """The host's own that Slipway would give the kubelet, if any."""
    files = draft.surveys[host].facts.resolvers
    clean = (path for path in RESOLVER_FILES if files.get(path) and all(_usable(draft, each) for each in files[path]))
    return "" if draft.value("dns_upstreams") else next(clean, "")
