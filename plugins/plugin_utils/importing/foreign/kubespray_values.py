"""The conversions in Kubespray's table that take more than a line."""

from __future__ import annotations

import ipaddress
import re
import shlex
from typing import Any

from ....module_utils import layout
from ...settings import values
from .conversions import Convert, kept_flags, listed, mapped, network, proxy_mode, registry
from .scope import UNDEFINED, Opaque, Scope, Unknown
from .table import Unsupported, is_empty, is_same

RESOURCES = ("cpu", "memory", "ephemeral-storage", "pid")
ADMISSION_FILE = "kube_apiserver_admission_control_config_file"
MIRRORS = "containerd_registries_mirrors"
OIDC = ("client_id", "ca_file", "username_claim", "username_prefix", "groups_claim", "groups_prefix")


def _families(scope: Scope) -> list[bool]:
    """True stands for IPv6."""
    families = [is_ipv6 for is_ipv6, name in ((False, "ipv4_stack"), (True, "ipv6_stack")) if scope.is_on(name)]
    if families != [False]:
        scope.take("ipv4_stack"), scope.take("ipv6_stack")
    return families or [False]


def ranges(name: str) -> Convert:
    def convert(value: Any, scope: Scope) -> Any:
        each = [scope.take(f"{name}_ipv6") if is_ipv6 else value for is_ipv6 in _families(scope)]
        if isinstance(each[0], Opaque) and len(each) == 1:
            return each[0]
        # Kubernetes ignores the bits of a range's host part, and Slipway refuses them.
        return ",".join(str(ipaddress.ip_network(values.text(one), strict=False)) for one in each)

    return convert


def if_ipv6(value: Any, scope: Scope) -> Any:
    return value if scope.is_on("ipv6_stack") else None


def address(value: Any, scope: Scope) -> Any:
    value = value if scope.is_on("ipv4_stack") else scope.take("ip6")
    if is_empty(value):
        scope.advice.append(
            "A host without `ip` got the address of its default route. Slipway prefers ansible_host, if the host has "
            "that address. Where the two differ, set slipway_address."
        )
    return value


def second_address(value: Any, scope: Scope) -> Any:
    return value if len(_families(scope)) == 2 else None


def node_name(value: Any, scope: Scope) -> Any:
    return None if is_empty(value) or value == scope.get("inventory_hostname") else value


def dns_address(value: Any, scope: Scope) -> Any:
    if scope.get("dns_mode") not in ("coredns", "coredns_dual"):
        return None
    if not is_empty(value):
        return value
    # The sample works it out from the range, with a filter of another collection.
    written = scope.written("skydns_server")
    place = re.search(r"kube_service_.*ipaddr\((\d+)\)", str(written)) if written else None
    if written and not place:
        raise Unknown(UNDEFINED)
    services = ranges("kube_service_addresses")(scope.get("kube_service_addresses"), scope)
    first = ipaddress.ip_network(str(services).partition(",")[0])
    scope.taken &= {"skydns_server"}
    return str(first.network_address + (int(place[1]) if place else 3))


def dns_mode(value: Any, _scope: Scope) -> str:
    if values.text(value) != "coredns":
        raise Unsupported("Slipway always runs one CoreDNS Service", instead="pod")
    return "pod"


def node_cache(value: Any, _scope: Scope) -> None:
    if values.boolean(value):
        raise Unsupported("Slipway has no NodeLocal DNS cache, so pods ask CoreDNS directly")


def zones(name: str) -> Convert:
    def convert(value: Any, scope: Scope) -> dict[str, Any]:
        found = {}
        for block in map(mapped, listed(value)):
            for zone in listed(block.get("zones")):
                found[str(zone).removesuffix(":53")] = listed(block.get("nameservers"))
            if block.get("rewrite"):
                scope.lost.append((name, "its rewrites are left out; put them in slipway_dns_extra"))
        return found

    return convert


def etc_hosts(value: Any, _scope: Scope) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for words in (line.partition("#")[0].split() for line in str(value).splitlines()):
        for name in words[1:]:
            found.setdefault(name, []).append(words[0])
    return found


def pod_network(value: Any, scope: Scope) -> str:
    name = values.text(value).lower()
    scope.advice.append(
        "This inventory describes a new cluster. To `adopt` the one that runs, which keeps its network as it is, set "
        "slipway_network to existing and leave out any slipway_network_manifests."
    )
    if name == "custom_cni" and own_network(None, scope):
        return "custom"
    return "none" if name in ("cni", "none") else network(value, scope)


def own_network(_value: Any, scope: Scope) -> list[Any] | None:
    if scope.get("kube_network_plugin") != "custom_cni":
        return None
    entries = listed(scope.take("custom_cni_manifests"))
    if not is_empty(chart := scope.take("custom_cni_chart_ref")):
        keys = {"repo": "repository_url", "version": "version", "name": "release_name", "namespace": "namespace"}
        entry = {key: scope.take(f"custom_cni_chart_{name}") for key, name in {**keys, "values": "values"}.items()}
        # Helm's own name for the repository comes before the chart's.
        own = str(chart).removeprefix(f"{scope.take('custom_cni_chart_repository_name')}/")
        entries.append({"chart": own, **{key: item for key, item in entry.items() if not is_empty(item)}})
    return entries


def interface(plugin: str) -> Convert:
    return lambda value, scope: value if scope.get("kube_network_plugin") == plugin else None


def kube_proxy(value: Any, scope: Scope) -> str:
    plugin = scope.get("kube_network_plugin")
    switches = {"cilium": "cilium_kube_proxy_replacement", "kube-router": "kube_router_run_service_proxy"}
    for name in filter(None, ["kube_proxy_remove", switches.get(str(plugin))]):
        # Slipway's Calico and Flannel need kube-proxy.
        if plugin not in ("calico", "flannel") and (scope.is_on(name) or scope.get(name) == "strict"):
            scope.take(name)
            return "none"
    return proxy_mode(value, scope)


def in_ipvs(convert: Convert) -> Convert:
    return lambda value, scope: convert(value, scope) if str(scope.get("kube_proxy_mode")).lower() == "ipvs" else None


def endpoint(value: Any, scope: Scope) -> str | None:
    balancer = mapped(value)
    if scope.is_on("kube_vip_enabled") and scope.is_on("kube_vip_controlplane_enabled"):
        raise Unsupported(
            "kube-vip held this address, so the nodes now reach each API server themselves. "
            "For a shared address, add the group loadbalance and set slipway_virtual_ip"
        )
    # The name was not in DNS, but in each node's /etc/hosts.
    host = balancer.get("address") or scope.take("apiserver_loadbalancer_domain_name")
    return layout.host_port(
        values.host(host), int(values.text(balancer.get("port") or scope.get("kube_apiserver_port")))
    )


def balancer_names(value: Any, scope: Scope) -> list[Any]:
    is_ours = scope.is_on("kube_vip_enabled") and scope.is_on("kube_vip_controlplane_enabled")
    names = [value, mapped(scope.get("loadbalancer_apiserver")).get("address") if is_ours else None]
    return [name for name in names if not is_empty(name)]


def labels(value: Any, _scope: Scope) -> Any:
    """Kubespray ignores what is no map, and writes a value as Python does."""
    if isinstance(value, Opaque) or (isinstance(value, str) and not value.lstrip().startswith("{")):
        return value if isinstance(value, Opaque) else None
    given = {} if isinstance(value, list) else mapped(value)
    return {key: item if isinstance(item, Opaque) else "" if item is None else str(item) for key, item in given.items()}


def taints(value: Any, _scope: Scope) -> list[Any] | None:
    is_ignored = isinstance(value, dict) or (isinstance(value, str) and not value.lstrip().startswith("["))
    return None if is_ignored else listed(value)


def reserved(kind: str) -> Convert:
    def convert(_value: Any, scope: Scope) -> dict[str, str]:
        return {each: str(scope.take(f"{kind}_{each.replace('-', '_')}_reserved")) for each in RESOURCES}

    return convert


def extra_flags(component: str, name: str) -> Convert:
    return lambda value, scope: kept_flags(component, name, mapped(value), scope)


def kubelet_flags(value: Any, scope: Scope) -> dict[str, Any]:
    lines = [value] if isinstance(value, str) and not value.lstrip().startswith("[") else listed(value)
    given: dict[str, Any] = {}
    for word in shlex.split(" ".join(map(str, lines))):
        if word.startswith("-"):
            flag, sign, setting = word.partition("=")
            given[flag] = setting if sign else True
        else:
            values.expect(given and given[next(reversed(given))] is True, "a list of flags")
            given[next(reversed(given))] = word
    return kept_flags("kubelet", "kubelet_custom_flags", given, scope)


def etcd_flags(value: Any, scope: Scope) -> dict[str, Any]:
    given = {str(key).removeprefix("ETCD_").lower().replace("_", "-"): item for key, item in mapped(value).items()}
    return kept_flags("etcd", "etcd_extra_vars", given, scope)


def gates(own: str, component: str = "") -> Convert:
    """A component's own list takes the place of the common one. Without a `component`, they are for its file."""

    def convert(value: Any, scope: Scope) -> dict[str, Any] | None:
        pairs = (str(each).partition("=") for each in listed(scope.take(own)) or listed(value))
        given = {name.strip(): values.boolean(setting) for name, _sign, setting in pairs}
        if not given or not component:
            return {"featureGates": given} if given else None
        spelled = [f"{name}={str(setting).lower()}" for name, setting in given.items()]
        return kept_flags(component, own, {"feature-gates": spelled}, scope)

    return convert


def api_list(name: str, flag: str) -> Convert:
    return lambda value, scope: kept_flags("kube-apiserver", name, {flag: listed(value)}, scope)


def oidc(value: Any, scope: Scope) -> dict[str, Any] | None:
    """In one, since the API server does not start with only some of these."""
    if not (values.boolean(value) and scope.has("kube_oidc_url") and scope.has("kube_oidc_client_id")):
        return None
    flags = {f"oidc-{word.replace('_', '-')}": scope.take(f"kube_oidc_{word}") for word in OIDC}
    given = {"oidc-issuer-url": scope.take("kube_oidc_url"), **{k: v for k, v in flags.items() if v is not None}}
    return kept_flags("kube-apiserver", "kube_oidc_auth", given, scope)


def has_patches(scope: Scope) -> bool:
    """It used to be a map with a switch."""
    patches = scope.get("kubeadm_patches")
    return is_same(patches.get("enabled"), True) if isinstance(patches, dict) else not is_empty(patches)


def encrypts_more(scope: Scope) -> bool:
    return scope.is_on("kube_encrypt_secret_data") and listed(scope.get("kube_encryption_resources")) != ["secrets"]


def has_pod_security(scope: Scope) -> bool:
    """Kubespray gives the API server these defaults only if all three ask for them."""
    is_on = scope.is_on("kube_pod_security_use_default") and scope.is_on(ADMISSION_FILE)
    return is_on and "PodSecurity" in listed(scope.get("kube_apiserver_enable_admission_plugins"))


def pod_security(_value: Any, scope: Scope) -> dict[str, Any] | None:
    if not has_pod_security(scope):
        return None
    levels = {mode: scope.take(f"kube_pod_security_default_{mode}") for mode in ("enforce", "warn", "audit")}
    versions = {f"{mode}-version": scope.take(f"kube_pod_security_default_{mode}_version") for mode in levels}
    kinds = {"namespaces": "namespaces", "usernames": "usernames", "runtimeClasses": "runtime_class_names"}
    exempt = {key: listed(scope.take(f"kube_pod_security_exemptions_{name}")) for key, name in kinds.items()}
    given = {**levels, **versions, "exemptions": {key: names for key, names in exempt.items() if names}}
    return {key: item for key, item in given.items() if not is_empty(item)}


def sysctls(value: Any, _scope: Scope) -> dict[str, Any]:
    return {str(entry.get("name")): entry.get("value") for entry in map(mapped, listed(value))}


def mirrors(value: Any, scope: Scope) -> dict[str, dict[str, Any]]:
    found: dict[str, dict[str, Any]] = {}
    for entry in map(mapped, listed(value)):
        name = registry(entry.get("prefix"))
        if entry.get("server") and registry(entry["server"]) not in (name, "registry-1.docker.io"):
            scope.lost.append((MIRRORS, "a `server` is left out, so pulls fall back to the registry itself"))
        for mirror in map(mapped, listed(entry.get("mirrors"))):
            url = values.text(mirror.get("host"))
            if values.boolean(mirror.get("override_path", False)):
                scope.lost.append((MIRRORS, "a mirror with override_path is left out"))
                continue
            if registry(url) not in (name, "registry-1.docker.io"):
                found.setdefault(name, {}).setdefault("mirrors", []).append(url)
            if values.boolean(mirror.get("skip_verify", False)) or url.rstrip("/") == f"http://{name}":
                found.setdefault(registry(url), {})["insecure"] = True
            if left := sorted(key for key in ("ca", "client", "header") if mirror.get(key)):
                scope.lost.append((MIRRORS, f"the {', '.join(left)} of a mirror is left out"))
    return found


def old_mirrors(value: Any, _scope: Scope) -> dict[str, dict[str, Any]]:
    return {registry(name): {"mirrors": listed(urls)} for name, urls in mapped(value).items()}


def old_insecure(value: Any, _scope: Scope) -> dict[str, dict[str, Any]]:
    """A list of registries, or a map from each to where it is reached."""
    found: dict[str, dict[str, Any]] = {}
    for name, urls in value.items() if isinstance(value, dict) else ((each, each) for each in listed(value)):
        for url in listed(urls):
            found.setdefault(registry(url), {})["insecure"] = True
            if registry(url) != registry(name):
                found.setdefault(registry(name), {}).setdefault("mirrors", []).append(url)
    return found


def logins(value: Any, scope: Scope) -> dict[str, dict[str, Any]]:
    found = {}
    for entry in map(mapped, listed(value)):
        if "username" in entry and "password" in entry:
            login = {key: entry[key] for key in ("username", "password")}
            found[registry(entry.get("registry"))] = {
                key: item if isinstance(item, Opaque) else str(item) for key, item in login.items()
            }
        else:
            scope.lost.append(("containerd_registry_auth", "an entry without a username and a password is left out"))
    return found


def proxy(value: Any, scope: Scope) -> Any:
    """Images come by HTTPS, so that proxy is the one that counts."""
    other = scope.get("http_proxy")
    if not is_empty(value) and not is_empty(other) and value != other:
        scope.lost.append(("http_proxy", "Slipway has one proxy, and takes https_proxy"))
        return value
    scope.take("http_proxy")
    return other if is_empty(value) else value


def metallb(value: Any, scope: Scope) -> list[dict[str, Any]] | None:
    if not values.boolean(value):
        return None
    config = mapped(scope.take("metallb_config"))
    pools = mapped(config.get("address_pools"))
    announced = [mapped(pools.get(name)) for name in listed(config.get("layer2"))]
    # Slipway's one pool hands its addresses to any Service.
    open_pools = [pool for pool in announced if values.boolean(pool.get("auto_assign", True))]
    addresses = [each for pool in open_pools for each in listed(pool.get("ip_range"))]
    if not config and scope.get("metallb_protocol") != "bgp":
        addresses = listed(scope.take("metallb_ip_range"))
    if not addresses:
        raise Unsupported("no pool is announced in layer 2; see metallb in the catalogue")
    if len(open_pools) < len(pools) or config.keys() - {"address_pools", "layer2"}:
        scope.lost.append(("metallb_config", "only its layer 2 pools with auto_assign are kept, as one pool"))
    return [{"catalogue": "metallb", "pool": addresses}]
