"""Ranges, DNS, the API's names and open ports."""

from __future__ import annotations

from ipaddress import ip_address, ip_network
from typing import Any

from ....module_utils import layout
from ...settings import values
from .hosts import ROLES
from .section import Section

SERVICE_CIDR = "10.32.0.0/16"
DNS_ADDRESS = "10.32.0.10"
POD_CIDR = "10.244.0.0/16"
COREDNS_VERSION = "1.8.4"


def addresses(root: Section, service: Section) -> dict[str, Any]:
    network = root.section("network")
    for key in ("plugin", "pluginargs"):
        network.drop(key, "it had no effect in eggo, where the network is a yaml item")
    cidr = service.get("cidr", values.networks, SERVICE_CIDR)
    return {
        "slipway_pod_cidr": network.get("podcidr", values.networks, POD_CIDR),
        "slipway_service_cidr": cidr,
        "slipway_dns_address": _dns_address(root, service, cidr),
        "slipway_dns_domain": root.get("dns-domain", values.dns_name),
        "slipway_api_endpoint": root.get("apiserver-endpoint", _endpoint),
        "slipway_api_sans": _sans(root, service, cidr),
    }


def dns(section: Section, offline: bool) -> dict[str, Any]:
    """`offline`: images come from eggo's archive, and so under the names that eggo used."""
    if not dns_in_pods(section):
        section.drop("imageversion", "it is for CoreDNS in pods")
        if section.number("replicas", 100):
            section.drop("replicas", "it is for CoreDNS in pods")
        return {}
    version = section.get("imageversion", values.image, COREDNS_VERSION if offline else "")
    return {
        "slipway_dns_mode": "pod",
        "slipway_dns_replicas": section.number("replicas", 100),
        "slipway_coredns_image": version and f"docker.io/coredns/coredns:{version}",
    }


def dns_in_pods(section: Section) -> bool:
    return bool(section.get("corednstype", values.choice("binary", "pod").parse) == "pod")


def pod_network(root: Section, manifests: list[str]) -> dict[str, Any]:
    if not manifests:
        root.advise(
            "No yaml item brings a pod network, so Slipway's own, bridge, is used. It needs all nodes in one subnet; "
            "otherwise set slipway_network to flannel or calico."
        )
        return {}
    names = ", ".join(map(values.without_login, manifests))
    root.advise(
        f"slipway_network is none, on the assumption that a yaml item ({names}) is the pod network. "
        "Its pod range must be slipway_pod_cidr. If none of them is, remove slipway_network."
    )
    return {"slipway_network": "none"}


def open_ports(root: Section) -> dict[str, Any]:
    section, ports = root.section("open-ports"), {}
    for key, role in ROLES.items():
        if listed := [_port(entry) for entry in section.sections(key)]:
            ports[role] = list(dict.fromkeys(listed))
    return {"slipway_open_ports": ports}


def _port(entry: Section) -> str:
    number = entry.require("port", values.whole(1, 65535).parse)
    return f"{number}/{entry.get('protocol', values.choice('tcp', 'udp').parse, 'tcp')}"


def _endpoint(value: Any) -> str:
    host, port = values.endpoint(value)
    return layout.host_port(host, port) if port else values.text(value)


def _dns_address(root: Section, service: Section, cidr: str) -> str:
    """eggo has two keys that must agree, and each has a default that ignores the range."""
    services = ip_network(cidr.split(",")[0])
    served, asked = service.get("dnsaddr", values.address), root.get("dns-vip", values.address)
    if served and ip_address(served) not in services:
        service.refuse("dnsaddr", f"{served} is outside service.cidr, {services}")
    usable = (each for each in (served, asked, DNS_ADDRESS) if each and ip_address(each) in services)
    address = next(usable, str(services[10]))
    if asked != address:
        root.drop("dns-vip", f"kubelets use the DNS Service's address, {address}")
    return address


def _sans(root: Section, service: Section, cidr: str) -> list[str]:
    section = root.section("apiserver-cert-sans")
    names = [*section.texts("dnsnames", values.certificate_name), *section.texts("ips", values.host)]
    gateway = service.get("gateway", values.address)
    # The certificate always has the range's first address.
    if gateway and gateway != str(ip_network(cidr.split(",")[0])[1]):
        names.append(gateway)
    return list(dict.fromkeys(names))
