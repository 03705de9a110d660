"""The flags of etcd, the API server, the controller manager and the scheduler, against those of Slipway's units."""

from __future__ import annotations

import re
from typing import Any
from urllib.parse import urlsplit

from .....module_utils import flags, layout
from .....module_utils.components import control_plane, etcd
from .....module_utils.host.adoption.reading import FLEX_VOLUMES
from .....module_utils.host.adoption.running import flags_in
from .....module_utils.host.reconcile.resources import Component
from .....module_utils.host.services.etcd_version import METRICS_PORT
from ....declarations import CLUSTER
from ....pki import certificates
from ....settings.inventory import listing
from ...specs.named_files import HOMES
from . import carrying
from .boilerplate import EVERYWHERE
from .draft import TITLES, Copy, Draft

Flags = dict[str, Any]

API, MANAGER, SCHEDULER = "kube-apiserver", "kube-controller-manager", "kube-scheduler"
# What the units cannot write to.
READ_ONLY = ("/usr/", "/boot/", "/efi/", "/etc/", *HOMES)
LOOPBACK = "127.0.0.1"
AUDIT_LIMITS = ("audit-log-maxage", "audit-log-maxbackup", "audit-log-maxsize")
# A flag that Slipway sets -> the program's default, with which a cluster that lacks the flag must go on.
DEFAULTS: dict[str, Flags] = {
    "etcd": {"client-cert-auth": False, "peer-client-cert-auth": False},
    API: {"allow-privileged": False, "authorization-mode": "AlwaysAllow", "requestheader-allowed-names": None},
    MANAGER: {"allocate-node-cidrs": False, "bind-address": EVERYWHERE[0], "use-service-account-credentials": False},
    SCHEDULER: {"bind-address": EVERYWHERE[0]},
}
# etcd's flags that Slipway cannot take, whatever the inventory says -> the way out.
BARRED = {
    "config-file": "Give etcd its settings as flags",
    "force-new-cluster": "Remove it, as is due after a recovery",
    "wal-dir": "Move the log back into the data folder",
}


def describe(draft: Draft) -> None:
    for host in draft.running("etcd"):
        if draft.value("address", host):
            _etcd(draft, host)
    for host in draft.running(API):
        ours = _ours(control_plane.components(_spec(draft, host)))
        for program, adjust in ((API, _api_server), (MANAGER, _manager), (SCHEDULER, _scraped)):
            if program in draft.readings[host]["programs"]:
                found = _differences(draft, host, program, ours[program])
                adjust(draft, host, program, found)
                carrying.carry(draft, host, program, found)
    if draft.has_external_etcd:
        _external_etcd(draft)
    draft.replace(
        CLUSTER,
        f"The control plane{'' if draft.has_external_etcd else ' and etcd'} become Slipway's units of systemd. They "
        "log to the journal and have no pods, so a monitor that finds them by their pods needs slipway_expose_metrics.",
    )


def _spec(draft: Draft, host: str) -> control_plane.Spec:
    return control_plane.Spec(
        version=draft.value("kubernetes_version"),
        address=draft.value("address", host),
        endpoint=control_plane.LOCAL_API,
        etcd_endpoints=[],
        pod_cidr=draft.value("pod_cidr"),
        service_cidr=draft.value("service_cidr"),
        dns_domain=draft.value("dns_domain"),
    )


def _ours(components: list[Component]) -> dict[str, Flags]:
    commands = {each.name: each.unit.commands[0] for each in components if each.unit}
    return {name: {flag: own[-1] for flag, own in flags_in(words[1:]).items()} for name, words in commands.items()}


def _differences(draft: Draft, host: str, program: str, ours: Flags) -> Flags:
    theirs = draft.readings[host]["programs"][program]["flags"]
    found = carrying.differences(draft, host, program, ours)
    found.update({name: value for name, value in DEFAULTS[program].items() if name not in theirs})
    if port := found.pop("secure-port", None):
        draft.refuse(
            host,
            f"{TITLES[program]} listens on port {port}, and Slipway's on {ours['secure-port']}. Change it to that.",
        )
    if program != "etcd" and "profiling" not in theirs:
        draft.replace(CLUSTER, "The control plane stops serving /debug/pprof.")
    return found


def _items(value: Any) -> list[str]:
    return [each.strip() for each in flags.spelled(value or "").split(",") if each.strip()]


def _drop(draft: Draft, host: str, program: str, found: Flags, flag: str, why: str) -> None:
    del found[flag]
    draft.cannot_carry(host, program, flag, why)


def _api_server(draft: Draft, host: str, program: str, found: Flags) -> None:
    theirs = carrying.running_flags(draft, host, program)
    if "bind-address" in found:
        _drop(draft, host, program, found, "bind-address", f"Slipway also reaches it at {LOOPBACK}")
    if "kubelet-certificate-authority" in found:
        _drop(
            draft, host, program, found, "kubelet-certificate-authority", "the kubelets will serve by the cluster's CA"
        )
    if "authorization-config" in theirs:
        found.pop("authorization-mode", None)
    if any(name.startswith("authorization-") for name in found):
        draft.keep(CLUSTER, "With authorizers of your own, the certificates of a deleted node work until they expire.")
    _admission(draft, host, theirs, found)
    _audit(draft, host, theirs, found)
    # Slipway adds its own to these two.
    names = [name for name in _items(found.get("requestheader-allowed-names")) if name != "front-proxy-client"]
    if "requestheader-allowed-names" in found:
        found["requestheader-allowed-names"] = ",".join(names) or None
    files, verifying = draft.readings[host]["programs"][program]["files"], found.pop("service-account-key-file", [])
    paths = [verifying] if isinstance(verifying, str) else verifying
    if more := [
        path for path in paths if not carrying.is_key(draft, host, files, path, layout.SERVICE_ACCOUNT_PUBLIC_KEY)
    ]:
        found["service-account-key-file"] = more
    if "etcd-servers-overrides" in found:
        draft.keep(CLUSTER, "The etcd of --etcd-servers-overrides stays yours, and is not in Slipway's backups.")
    if not draft.readings[host]["verifies_kubelets"]:
        draft.replace(CLUSTER, "The API servers verify the kubelets, once all of these have certificates from the CA.")
    if not carrying.is_same(theirs.get("enable-bootstrap-token-auth"), True):
        draft.replace(CLUSTER, "The API servers take bootstrap tokens, by which Slipway joins nodes.")
    if not draft.has_external_etcd:
        _members_by_name(draft, host, _items(theirs.get("etcd-servers")))


def _admission(draft: Draft, host: str, theirs: Flags, found: Flags) -> None:
    enabled = _items(theirs.get("enable-admission-plugins"))
    found.pop("enable-admission-plugins", None)
    if more := [name for name in enabled if name != "NodeRestriction"]:
        found["enable-admission-plugins"] = ",".join(more)
    if "NodeRestriction" not in enabled and "admission-control" not in theirs:
        disabled = dict.fromkeys([*_items(theirs.get("disable-admission-plugins")), "NodeRestriction"])
        found["disable-admission-plugins"] = ",".join(disabled)
        draft.keep(
            host, "the admission plugin NodeRestriction stays off, so a kubelet may change any Node. Turn it on."
        )


def _audit(draft: Draft, host: str, theirs: Flags, found: Flags) -> None:
    log = theirs.get("audit-log-path")
    if "audit-policy-file" in theirs:
        # It may be at the very path of Slipway's.
        if "audit-policy-file" not in draft.readings[host]["programs"][API]["only_inside"]:
            found["audit-policy-file"] = theirs["audit-policy-file"]
        if not log:
            found["audit-log-path"] = None
    else:
        place = log or f"{control_plane.AUDIT_LOG_DIR}/audit.log"
        draft.replace(
            CLUSTER, f"The API servers keep an audit log in {place}, which may take 1.1 GB with its older parts."
        )
    if log and "audit-policy-file" in theirs:
        # Slipway's limits would delete what has been kept so far.
        found.update({name: None for name in AUDIT_LIMITS if name not in theirs})
    if log == "-":
        draft.replace(host, "the audit log goes to the journal, with the API server's other output.")
    elif log and log.startswith(READ_ONLY):
        _drop(draft, host, API, found, "audit-log-path", f"the unit cannot write to {log}")


def _members_by_name(draft: Draft, host: str, urls: list[str]) -> None:
    """Until its own turn, an API server must find its members' names in the certificates that Slipway gives them."""
    members = draft.running("etcd")
    if host in members and len(urls) > 1:
        draft.replace(host, "the API server uses only the etcd member beside it.")
    known = {LOOPBACK, "localhost", *draft.names_of(members)}
    if members and (others := {urlsplit(url).hostname or url for url in urls} - known):
        draft.refuse(
            host,
            f"the API server reaches etcd at {listing(others)}, which is neither the address nor the name of a host in "
            "the group etcd. Give its --etcd-servers the members' addresses.",
        )


def _scraped(draft: Draft, host: str, program: str, found: Flags) -> None:
    if found.get("bind-address", LOOPBACK) not in (LOOPBACK, *EVERYWHERE):
        _drop(draft, host, program, found, "bind-address", f"Slipway checks its health at {LOOPBACK}")


def _manager(draft: Draft, host: str, program: str, found: Flags) -> None:
    _scraped(draft, host, program, found)
    if "controllers" in found and "*" not in _items(found["controllers"]):
        _drop(draft, host, program, found, "controllers", "Slipway adds `*` to it. Name those to leave out, as `-NAME`")
    for flag in [name for name in found if re.fullmatch("cluster-signing-.*-file", name)]:
        # Empty, they turn the signers off, as for a CA whose key was elsewhere.
        if found.pop(flag):
            draft.cannot_carry(host, program, flag, "Slipway's kubelets need their certificates from the cluster's CA")
    if any(draft.readings[each]["has_flex_volumes"] for each in draft.running(MANAGER)):
        found.setdefault("flex-volume-plugin-dir", FLEX_VOLUMES)


def _etcd(draft: Draft, host: str) -> None:
    address = draft.value("address", host)
    spec = etcd.Spec("own", {"own": address}, draft.value("etcd_version"))
    ours = _ours(etcd.components(spec))["etcd"]
    found = _differences(draft, host, "etcd", ours)
    for flag in BARRED.keys() & found.keys():
        del found[flag]
        draft.refuse(host, f"etcd has --{flag}, which Slipway cannot run it with. {BARRED[flag]}.")
    for flag in [name for name in found if "cert-allowed-" in name]:
        _drop(draft, host, "etcd", found, flag, "Slipway's certificates have other names")
    if found.pop("peer-trusted-ca-file", None) or not draft.flag(host, "etcd", "peer-trusted-ca-file"):
        draft.refuse(host, "etcd does not trust the same CA for peers as for clients, as Slipway's does. Give it one.")
    _listeners(draft, host, ours, found)
    outputs = [each for each in _items(found.get("log-outputs")) if each.startswith(READ_ONLY)]
    if outputs:
        _drop(draft, host, "etcd", found, "log-outputs", f"the unit cannot write to {outputs[0]}")
    carrying.carry(draft, host, "etcd", found)
    folder = draft.readings[host]["etcd_folder"].rstrip("/")
    if folder.startswith("/"):
        is_usual = folder == layout.ETCD_DATA_DIR
        draft.want(host, "etcd_data_dir", folder, is_implied=is_usual)
        draft.keep(host, f"etcd's data stays in {folder}. It will belong to the user etcd.")
    else:
        draft.refuse(host, "etcd's --data-dir is no absolute path. Give it one.")
    served = certificates.alternative_names(pem) if (pem := draft.readings[host]["etcd_certificate"]) else []
    own = draft.names_of(draft.readings)
    if lost := set(served) - own - {*draft.readings, LOOPBACK, "localhost", "::1"}:
        draft.replace(host, f"etcd's certificate no longer names {listing(lost)}, so its clients must use its address.")
    if any(
        "corrupt" in f"{name}={value}".lower() for name, value in carrying.running_flags(draft, host, "etcd").items()
    ):
        draft.replace(CLUSTER, "etcd no longer compares its data with its peers' when it starts.")


def _listeners(draft: Draft, host: str, ours: Flags, found: Flags) -> None:
    peer = draft.flag(host, "etcd", "initial-advertise-peer-urls")
    clients = _items(draft.flag(host, "etcd", "advertise-client-urls"))
    if _items(peer) != _items(ours["initial-advertise-peer-urls"]) or not all(
        url.startswith("https://") and url.endswith(f":{layout.ETCD_CLIENT_PORT}") for url in clients
    ):
        draft.refuse(
            host,
            f"etcd is at {listing([*clients, peer])}, and Slipway's at one address, with TLS, on the ports "
            f"{layout.ETCD_CLIENT_PORT} and {layout.ETCD_PEER_PORT}. Change the member to that.",
        )
    for flag in ("listen-client-urls", "listen-peer-urls", "listen-metrics-urls"):
        theirs, needed = _items(found.pop(flag, "")), _items(ours[flag])
        if set(theirs) - set(needed):
            # Two of its listeners cannot share a port.
            wide = {urlsplit(url).port for url in theirs if urlsplit(url).hostname in EVERYWHERE}
            found[flag] = ",".join(dict.fromkeys([*theirs, *(url for url in needed if urlsplit(url).port not in wide)]))
    plain = [url for url in _items(found.get("listen-metrics-urls")) if url.endswith(f":{METRICS_PORT}")]
    if any(not url.startswith("http://") and urlsplit(url).hostname in (LOOPBACK, *EVERYWHERE) for url in plain):
        _drop(
            draft, host, "etcd", found, "listen-metrics-urls", f"Slipway reads plain HTTP from its port {METRICS_PORT}"
        )


def _external_etcd(draft: Draft) -> None:
    servers = list(draft.running(API))
    urls = {host: _items(carrying.running_flags(draft, host, API).get("etcd-servers")) for host in servers}
    listed = draft.agreed("--etcd-servers", {host: ",".join(sorted(own)) for host, own in urls.items()})
    draft.want(CLUSTER, "etcd_endpoints", _items(listed))
    draft.keep(
        CLUSTER,
        f"etcd at {listing(_items(listed))} stays yours, with its backups and the client certificate for it. To have "
        "it taken over, list its hosts in the group etcd.",
    )
    files = draft.readings[servers[0]]["programs"][API]["files"]
    for part in ("ca", "cert", "key"):
        if (path := draft.flag(servers[0], API, f"etcd-{part}file")) in files:
            draft.named_copies[f"etcd_{part}_file"] = Copy(servers[0], path, files[path]["digest"])
        else:
            draft.refuse(
                servers[0], f"the API server has no --etcd-{part}file, and Slipway needs mutual TLS. Set it up."
            )
