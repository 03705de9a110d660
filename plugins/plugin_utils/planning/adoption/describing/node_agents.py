"""The flags and configurations of the kubelet and kube-proxy, against those that Slipway would write."""

from __future__ import annotations

import json
import posixpath
from typing import Any

from .....module_utils import layout
from .....module_utils.components import worker
from .....module_utils.host.adoption.reading import FLEX_VOLUMES
from .....module_utils.host.inspection.facts import RESOLVER_FILES
from ....declarations import CLUSTER
from ....settings.inventory import listing
from ...specs.named_files import CONFIGS, PROXY_FLAGS
from . import boilerplate, carrying, configs, dns
from .boilerplate import EVERYWHERE
from .configs import Key
from .draft import TITLES, Draft, Json

Leaves = dict[Key, Any]

CLIENT_CA = ("authentication", "x509", "clientCAFile")
# The kubelet's keys that Slipway's checks of it depend on -> the values that will do besides the usual ones.
NEEDED = {"healthzBindAddress": EVERYWHERE, "healthzPort": (), "port": (), "enableServer": (True,)}


def describe(draft: Draft) -> None:
    spec = worker.Spec(
        version=draft.value("kubernetes_version"),
        node_name="",
        address="",
        endpoint="",
        pod_cidr=draft.value("pod_cidr"),
        dns_address=dns.address(draft),
    )
    written = {file.path: file.content for each in worker.components(spec) for file in each.files}
    of_kubelet, of_proxy = (json.loads(written[path]) for path in (layout.KUBELET_CONFIG, worker.PROXY_CONFIG))
    for host in draft.nodes:
        _kubelet(draft, host, dict(configs.leaves(of_kubelet)))
    draft.replace(CLUSTER, "The kubelets become Slipway's units, and serve with certificates from the cluster's CA.")
    draft.replace(CLUSTER, "Each node gets Slipway's packet filter, which keeps other machines from cluster DNS.")
    _proxies(draft, dict(configs.leaves(of_proxy)))


def _differences(program: str, config: Json, ours: Leaves) -> Leaves:
    replaced, usual = boilerplate.REPLACED_KEYS[program], boilerplate.USUAL_KEYS[program]

    def matters(key: Key, value: Any) -> bool:
        same = [*usual.get(".".join(key), ()), *([ours[key]] if key in ours else [])]
        # To Python, 0 is False.
        is_same = any(value == each and isinstance(value, bool) == isinstance(each, bool) for each in same)
        return not (is_same or key[0] in replaced or ".".join(key) in replaced)

    return {key: value for key, value in configs.leaves(config) if matters(key, value)}


def _keep(draft: Draft, host: str, program: str, found: Leaves) -> None:
    draft.want(host, CONFIGS[program], configs.tree(dict(sorted(found.items()))))
    if found:
        draft.keep(host, f"{TITLES[program]} keeps its settings {listing({key[0] for key in found}, 20)}.")


def _cannot_carry(draft: Draft, host: str, program: str, key: str, value: Any) -> None:
    """In the way, until the inventory says what becomes of the key."""
    if key not in getattr(draft.inventory.hosts[host].settings, CONFIGS[program]):
        draft.refuse(
            host,
            f"{TITLES[program]} has {key}: {json.dumps(value)}, but Slipway's checks need the default. Change it in "
            f"the cluster first, or set `{key}: null` in slipway_{CONFIGS[program]}.",
        )


def _kubelet(draft: Draft, host: str, ours: Leaves) -> None:
    config = configs.of_kubelet(draft, host)
    given = carrying.differences(draft, host, "kubelet", {})
    given = {name: value for name, value in given.items() if name not in configs.FOLDED}
    for flag in given.keys() & {"root-dir", "cert-dir"}:
        usual = boilerplate.USUAL["kubelet"][flag][0]
        draft.refuse(
            host,
            f"the kubelet's --{flag} is {given.pop(flag)}, and Slipway's is {usual}. Mount that folder there instead.",
        )
    found = _differences("kubelet", config, ours)
    for key, allowed in NEEDED.items():
        if (key,) in found and found[key,] not in allowed:
            _cannot_carry(draft, host, "kubelet", key, found.pop((key,)))
    _paths(draft, host, config, found)
    # These two are the machine's. As flags, they spare every node a configuration of its own.
    if address := found.pop(("address",), None):
        given["address"] = address
    if found.get(("resolvConf",)) in RESOLVER_FILES:
        given["resolv-conf"] = found.pop(("resolvConf",))
    if "cgroupDriver" not in config:
        found["cgroupDriver",] = "cgroupfs"
    if "clusterDNS" not in config:
        found["clusterDNS",] = None
    if any(draft.readings[each]["has_flex_volumes"] for each in draft.nodes):
        found.setdefault(("volumePluginDir",), FLEX_VOLUMES)
    carrying.carry(draft, host, "kubelet", given)
    _keep(draft, host, "kubelet", found)
    _replaced(draft, host, config)
    _runtime(draft, host, config)


def _replaced(draft: Draft, host: str, config: Json) -> None:
    """What becomes of the keys that are not carried."""
    if config.get("protectKernelDefaults"):
        draft.replace(
            host, "the kubelet sets the sysctls that it needs. slipway_hardening: cis has it only check them."
        )
    if "enableProfilingHandler" not in config:
        draft.replace(CLUSTER, "The kubelets stop serving /debug/pprof.")
    if config.get("tlsCertFile"):
        draft.replace(host, "the kubelet no longer serves with its own tlsCertFile.")
    if draft.readings[host]["has_swap"] and config.get("failSwapOn") is False:
        draft.want(host, "disable_swap", False, is_free=True)
        draft.keep(host, "swap stays on.")


def _paths(draft: Draft, host: str, config: Json, found: Leaves) -> None:
    own = draft.readings[host]["kubelet"]
    folder = posixpath.dirname(own["config_path"])
    # The kubelet counts these from its configuration file, which may move.
    for key in (CLIENT_CA, ("resolvConf",), ("staticPodPath",), ("volumePluginDir",), ("podLogsDir",)):
        if found.get(key):
            found[key] = posixpath.join(folder, found[key])
    if carrying.is_key(draft, host, own["files"], found.get(CLIENT_CA), layout.CA):
        del found[CLIENT_CA]
    resolver = found.pop(("resolvConf",), config.get("resolvConf", "/etc/resolv.conf"))
    if resolver != (chosen := dns.resolver_file(draft, host)) or not chosen:
        found["resolvConf",] = resolver
    for key in (CLIENT_CA, ("resolvConf",)):
        if found.get(key) in RESOLVER_FILES and found[key] in own["files"]:
            draft.named.setdefault(host, {})[found[key]] = own["files"][found[key]]
        elif found.get(key) in own["files"]:
            found[key] = carrying.deliver(draft, host, "kubelet", own["files"], found[key])


def _runtime(draft: Draft, host: str, config: Json) -> None:
    endpoint = config.get("containerRuntimeEndpoint") or layout.RUNTIME_SOCKET
    socket = endpoint.removeprefix("unix://")
    # /var/run is a link, and Slipway's checks know the socket by its real path.
    socket = socket.removeprefix("/var") if socket.startswith("/var/run/") else socket
    draft.want(host, "runtime_endpoint", f"unix://{socket}")
    if ctr := draft.readings[host]["runtime"]["ctr"]:
        address = [] if socket == layout.RUNTIME_SOCKET else [f"--address={socket}"]
        draft.want(host, "image_loader", [ctr, *address, "--namespace=k8s.io", "images", "import"], is_free=True)


def _proxies(draft: Draft, ours: Leaves) -> None:
    running = [host for host in draft.running("kube-proxy") if draft.readings[host]["has_proxy"]]
    for host in draft.running("kube-proxy").keys() - set(running):
        draft.refuse(host, "its kube-proxy is a service, not a pod of kubeadm's DaemonSet. Go back to the DaemonSet.")
    if not running:
        if draft.api and (draft.api["proxy"] or {}).get("wanted"):
            draft.refuse(CLUSTER, "The DaemonSet kube-proxy has no pod that runs. Mend it, or delete it.")
        elif not draft.running("kube-proxy"):
            draft.want(CLUSTER, "proxy_mode", "none")
            draft.keep(CLUSTER, "The cluster stays without kube-proxy.")
        return
    found = {host: configs.of_proxy(draft, host) for host in running}
    mode = draft.agreed("kube-proxy's mode", {host: own.get("mode") or "iptables" for host, own in found.items()})
    draft.want(CLUSTER, "proxy_mode", mode)
    draft.replace(CLUSTER, f"kube-proxy becomes a unit on every node in place of a DaemonSet, still in mode {mode}.")
    for host in draft.nodes:
        # The pod of a host that has just been put back may not be there yet.
        model = host if host in found else running[0]
        own = draft.readings[model]["programs"]["kube-proxy"]["flags"]
        # Beside its configuration, it ignores the others.
        heeded = (name for name in own if name in PROXY_FLAGS or name.startswith("log"))
        given = {name: own[name][-1] for name in heeded if name not in ("config", "hostname-override")}
        draft.want(host, "kube_proxy_args", {name: carrying.typed(value) for name, value in sorted(given.items())})
        differences = _differences("kube-proxy", {"clusterCIDR": "", **found[model]}, ours)
        health = differences.get(("healthzBindAddress",))
        if health and health.removesuffix(":10256").strip("[]") not in ("127.0.0.1", *EVERYWHERE):
            _cannot_carry(draft, host, "kube-proxy", "healthzBindAddress", differences.pop(("healthzBindAddress",)))
        # A section whose keys were all null is empty.
        _keep(draft, host, "kube-proxy", {key: value for key, value in differences.items() if value != {}})
