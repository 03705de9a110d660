"""The ranges, the domain, the pod network, and the ways to the API."""

from __future__ import annotations

import ipaddress
from collections import Counter
from contextlib import suppress
from urllib.parse import urlsplit

from .....module_utils import layout
from .....module_utils.components.pieces.checks import is_address
from ....declarations import CLUSTER
from ....pki import certificates
from ....settings import values
from ....settings.inventory import listing
from . import configs
from .draft import Draft

MANAGER = "kube-controller-manager"
OWN_PROXY = layout.host_port("127.0.0.1", layout.LOCAL_PROXY_PORT)
# The programs of the networks that enforce NetworkPolicies.
ENFORCERS = frozenset({"antrea", "calico", "cilium-cni"})


def describe(draft: Draft) -> None:
    _ranges(draft)
    found = {host: configs.of_kubelet(draft, host) for host in draft.nodes}
    domains = {host: str(config.get("clusterDomain", "")) for host, config in found.items() if "kind" in config}
    if domain := draft.agreed("the kubelet's clusterDomain", domains):
        draft.want(CLUSTER, "dns_domain", domain)
    draft.want(CLUSTER, "network", "existing")
    draft.keep(CLUSTER, "The network plugin is left alone. It stays yours to upgrade.")
    _policies(draft)
    _endpoint(draft)
    _names(draft)


def _policies(draft: Draft) -> None:
    """By the file that each node's runtime uses. Any other plugin may or may not have an enforcer beside it."""
    firsts = [draft.surveys[host].facts.network_configs[:1] for host in draft.nodes]
    if firsts and all(own and not ENFORCERS.isdisjoint(own[0]["plugins"]) for own in firsts):
        draft.want(CLUSTER, "network_policy", True, is_free=True)
    elif "network_policy" not in draft.inventory.given:
        draft.keep(
            CLUSTER,
            "NetworkPolicies stay the network plugin's to enforce. If it does, set slipway_network_policy to true, or "
            "the API will warn of each.",
        )


def _of_all(draft: Draft, program: str, flag: str, default: str = "") -> str:
    return draft.agreed(
        f"--{flag}", {host: draft.flag(host, program, flag, default) for host in draft.running(program)}
    )


def _ranges(draft: Draft) -> None:
    services = _whole(_of_all(draft, "kube-apiserver", "service-cluster-ip-range", "10.0.0.0/24"))
    draft.want(CLUSTER, "service_cidr", services)
    proxies = (configs.of_proxy(draft, host).get("clusterCIDR") for host in draft.running("kube-proxy"))
    pods = _of_all(draft, MANAGER, "cluster-cidr") or (draft.api or {}).get("kubeadm", {}).get("podSubnet")
    if pods := _whole(pods or next(filter(None, proxies), "")):
        draft.want(CLUSTER, "pod_cidr", pods)
        draft.keep(CLUSTER, f"Pods keep the range {pods}, and Services {services}.")
    else:
        draft.keep(
            CLUSTER,
            f"Services keep the range {services}. Only the network plugin knows that of the pods, so slipway_pod_cidr "
            "hands out no address. Set it to that range if you can.",
        )
    plain = _of_all(draft, MANAGER, "node-cidr-mask-size")
    for variable, family, is_used in (("node_prefix", "ipv4", "." in pods), ("node_prefix_ipv6", "ipv6", ":" in pods)):
        size = _of_all(draft, MANAGER, f"node-cidr-mask-size-{family}") or plain
        usual = "24" if family == "ipv4" else "64"
        # Where the plugin hands out the addresses, any size will do that fits.
        is_free = not all(
            draft.flag(h, MANAGER, "allocate-node-cidrs").lower() == "true" for h in draft.running(MANAGER)
        )
        if is_used:
            draft.want(CLUSTER, variable, int(size or usual), is_free, is_implied=size in ("", usual))


def _whole(ranges: str) -> str:
    """Kubernetes takes 10.244.0.1/16 for 10.244.0.0/16."""
    with suppress(ValueError):
        return ",".join(str(ipaddress.ip_network(each.strip(), strict=False)) for each in ranges.split(","))
    return ranges


def _split(url: str) -> tuple[str, int]:
    parts = urlsplit(url if "://" in url else f"https://{url}")
    return parts.hostname or "", parts.port or (443 if "://" in url else layout.API_PORT)


def _is_loopback(host: str) -> bool:
    return host == "localhost" or (is_address(host) and ipaddress.ip_address(host).is_loopback)


def _endpoint(draft: Draft) -> None:
    servers = [(draft.value("address", host), layout.API_PORT) for host in draft.running("kube-apiserver")]
    ways = {host: _split(draft.readings[host]["kubelet_server"]) for host in draft.nodes}
    local = [host for host, way in ways.items() if _is_loopback(way[0])]
    # kubeadm sends the kubelet of a control-plane host to its own API server.
    own = [host for host, way in ways.items() if way == (draft.value("address", host), layout.API_PORT)]
    shared = Counter(way for host, way in ways.items() if host not in (*local, *own))
    named = (draft.api or {}).get("kubeadm", {}).get("controlPlaneEndpoint")
    declared = _split(named) if named else None
    endpoint = shared.most_common(1)[0][0] if shared else None
    if declared and (declared in shared or not (shared or local or _is_loopback(declared[0]))):
        endpoint = declared
    # With one server as the way to all, no node would outlast that one.
    if endpoint and endpoint not in servers:
        spelled = layout.host_port(*endpoint)
        draft.want(CLUSTER, "api_endpoint", spelled)
        draft.keep(CLUSTER, f"The API stays at {spelled}. Its balancer stays yours, also to tell of a new server.")
        for host in (host for host, way in ways.items() if way != endpoint):
            draft.replace(host, f"the kubelet reaches the API at {spelled}, as the others do.")
    elif chosen := draft.inventory.settings.api_endpoint:
        if lacking := [host for host in draft.running("kube-apiserver") if chosen[0] not in _served(draft, host)]:
            draft.refuse(
                CLUSTER,
                f"slipway_api_endpoint names {chosen[0]}, which the API's certificate on {listing(lacking)} lacks. "
                "Unset it until the cluster is adopted.",
            )
    elif len(servers) > 1:
        draft.replace(CLUSTER, f"Each node reaches every API server through Slipway's proxy at {OWN_PROXY}.")
        if endpoint:
            draft.keep(CLUSTER, f"Kubeconfigs that name {layout.host_port(*endpoint)} work while that host does.")
    proxies = {layout.host_port(*ways[host]) for host in local if host not in draft.running("kube-apiserver")}
    if proxies:
        chosen = draft.value("api_endpoint") or (None if len(servers) > 1 else servers[0])
        instead = layout.host_port(chosen[0], chosen[1] or layout.API_PORT) if chosen else OWN_PROXY
        draft.keep(
            CLUSTER,
            f"Your proxy at {listing(proxies)} keeps running, but a node that joins lacks it, and it learns of no new "
            f"server. If the network plugin uses it, as Cilium does, send that to {instead} after the adoption.",
        )


def _served(draft: Draft, host: str) -> list[str]:
    certificate = draft.readings[host]["api_certificate"]
    return [name.lower() for name in certificates.alternative_names(certificate)] if certificate else []


def _names(draft: Draft) -> None:
    service = ipaddress.ip_network(draft.value("service_cidr").split(",")[0])[1]
    usual = {"kubernetes", "kubernetes.default", "kubernetes.default.svc", "localhost", "127.0.0.1", str(service)}
    usual |= {f"kubernetes.default.svc.{draft.value('dns_domain')}", (draft.value("api_endpoint") or ("",))[0]}
    names = set()
    for host in draft.running("kube-apiserver"):
        reading = draft.readings[host]
        authority = reading["keys"].get(layout.CA, {}).get("certificate")
        if authority and not (
            reading["api_certificate"] and certificates.is_signed_by(reading["api_certificate"], authority)
        ):
            draft.refuse(
                host,
                "the API server's --tls-cert-file is not from the cluster's CA, and Slipway's will be. Serve yours "
                "with --tls-sni-cert-key, beside one from that CA.",
            )
        for name in set(_served(draft, host)) - usual - {draft.node_name(host), draft.value("address", host)}:
            try:
                names.add(values.certificate_name(name))
            except ValueError:
                draft.replace(CLUSTER, f"The API's certificate loses {name!r}, which is no DNS name.")
    if names:
        draft.want(CLUSTER, "api_sans", sorted(names))
        draft.keep(CLUSTER, f"The API's certificate keeps its further names: {listing(names)}.")
