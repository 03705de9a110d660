"""What the host itself still shows when a ledger entry or its record of the cluster is lost. Read-only.

Only what is surely Slipway's is claimed. What was there beforehand cannot be told any more, and so all else stays.
"""

from __future__ import annotations

import os
import re
from typing import Any

from ... import layout
from ..reconcile.resources import UNIT_DIR
from ..system import files, process
from . import kept

SIGNATURE = "# Managed by Slipway"
ETCD_MEMBERSHIP = "/etc/etcd/membership.env"
# Those that are named after their program.
PROGRAMS = (
    *("containerd", "coredns", "etcd", "kube-apiserver", "kube-controller-manager", "kube-proxy", "kube-scheduler"),
    *("kube-router", "kubelet", "yurthub"),
)
UNITS = {
    **{name: name for name in PROGRAMS},
    **{name: f"slipway-{name}" for name in ("backup-schedule", "dns-endpoints", "images", "revocations")},
    "renewal": "slipway-renewal",
    **{name: f"slipway-{name}" for name in ("haproxy", "keepalived", "local-proxy", "policy-memory")},
    **{name: f"slipway-{name}" for name in ("dns-guard", "hub-guard", "hub-relay", "node-guard")},
    **{f"{name}-selinux": f"slipway-{name}-selinux" for name in ("containerd", "haproxy", "local-proxy")},
    **{name: f"slipway-{name}" for name in ("etcd-fence", "metrics-guard", "metrics-relay")},
    "firewalld-ports": "slipway-firewalld",
    "kernel": "slipway-kernel",
    "network": "slipway-routes",
    "preparation": "slipway-prepare",
    "ufw-ports": "slipway-ufw",
}
# A component without a unit -> one that is installed after it, and a file of its own.
COMPANIONS = {
    # Beside the operator's runtime, these may be the operator's too.
    "cni-plugins": ("containerd", f"{layout.CNI_BIN_DIR}/portmap"),
    "dns-settings": ("kube-apiserver", kept.path_of("dns-settings")),
    "kubectl": ("kube-apiserver", layout.binary("kubectl")),
    "runc": ("containerd", layout.binary("runc")),
    "trust": ("kubelet", layout.CA),
}
KEYS = (
    *(place(name) for name in ("ca", "front-proxy-ca", "etcd/ca") for place in (layout.certificate, layout.key)),
    *(layout.certificate("ca-signer"), layout.ROTATION, layout.ENCRYPTION_CONFIG),
    *(layout.SERVICE_ACCOUNT_KEY, layout.SERVICE_ACCOUNT_PUBLIC_KEY),
)
# Slipway takes no host that has another's etcd or kubelet, so these names in their folders are its own.
DATA = {
    "etcd": (layout.ETCD_DATA_DIR, ("member", "restored")),
    "kubelet": (layout.KUBELET_DIR, ("pki", "pods")),
}


def is_installed(name: str) -> bool:
    if name not in COMPANIONS:
        return bool(_unit_text(name))
    companion, own = COMPANIONS[name]
    return bool(_unit_text(companion)) and os.path.exists(own)


def entry_of(name: str) -> dict[str, Any]:
    """The fields of its ledger entry."""
    has_unit = bool(_unit_text(name))
    own = (
        KEYS if name == "trust" else [_unit_path(name), *[layout.binary(name)] * (name in PROGRAMS)] if has_unit else []
    )
    paths = filter(os.path.isfile, [*own, kept.path_of(name)])
    data = {}
    if name in DATA and os.path.isdir(folder := DATA[name][0]):
        data[folder] = sorted(each for each in os.listdir(folder) if each.partition(".")[0] not in DATA[name][1])
    return {
        "name": name,
        "version": _version(name) if is_installed(name) and name in (*PROGRAMS, "runc") else "",
        "unit": UNITS[name] if has_unit else "",
        "files": {path: {"digest": files.file_digest(path), "stamp": None} for path in paths},
        "data": data,
        "salvaged": True,
    }


def program_of(name: str) -> str:
    """As the kernel names its process."""
    return os.path.basename(_first(r"^ExecStart=(\S+)", _unit_text(name)))[:15]


def identity() -> dict[str, Any] | None:
    """The part of the record that the units were made from."""
    kubelet, etcd, manager = map(_unit_text, ("kubelet", "etcd", "kube-controller-manager"))
    if not (kubelet or etcd or manager):
        return None
    server = _unit_text("kube-apiserver")
    peer_address = _first(r"//\[?(.+?)\]?:\d+$", _flag("listen-peer-urls", etcd))
    fixed = {
        "slipway_pod_cidr": _flag("cluster-cidr", manager),
        "slipway_service_cidr": _flag("service-cluster-ip-range", manager),
        "slipway_dns_domain": _flag("service-account-issuer", server).partition("kubernetes.default.svc.")[2],
    }
    return {
        "id": _first(r"^ETCD_INITIAL_CLUSTER_TOKEN=(\S+)", files.read_text(ETCD_MEMBERSHIP)),
        "name": _flag("cluster-name", manager),
        "node_name": _flag("hostname-override", kubelet) or _flag("name", etcd),
        "address": peer_address or _flag("node-ip", kubelet).partition(",")[0],
        "yurt_mode": _flag("working-mode", _unit_text("yurthub")),
        "fixed": {name: value for name, value in fixed.items() if value},
    }


def _unit_path(name: str) -> str:
    return f"{UNIT_DIR}/{UNITS[name]}.service"


def _unit_text(name: str) -> str:
    text = files.read_text(_unit_path(name)) if name in UNITS else ""
    return text if text.startswith(SIGNATURE) else ""


def _version(name: str) -> str:
    """So that a lost entry does not become an upgrade."""
    try:
        return _first(r"(\d+\.\d+\.\d+)", process.run_for(10, [layout.binary(name), "--version"]).output)
    except OSError:
        return ""


def _flag(name: str, unit_text: str) -> str:
    return _first(rf"^\s+--{name}=(\S+)", unit_text)


def _first(pattern: str, text: str) -> str:
    found = re.search(pattern, text, re.MULTILINE)
    return found.group(1) if found else ""
