"""The settings that running containers, stored data and protections depend on, as a component's files have them."""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ... import layout
from ..reconcile.resources import UNIT_DIR
from ..reconcile.unit_file import RUN_DIR

CONTAINERD_CONFIG = "/etc/containerd/config.toml"
# The same, with the registries' logins.
JOINED_CONTAINERD_CONFIG = f"{RUN_DIR}/containerd.toml"
# Slipway's lists of the ports that it has opened.
FIREWALLD_POLICY = "/etc/firewalld/policies/slipway-host.xml"
UFW_PROFILE = "/etc/ufw/applications.d/slipway"

# Among containerd's settings. It is no flag.
PAUSE_IMAGE = "pause image"

# A path -> its text, or nothing.
Reader = Callable[[str], str]


@dataclass(frozen=True)
class Setting:
    flag: str
    default: str = ""  # the program's own
    short: str = ""
    key: str = ""  # in the program's configuration, over which the flag wins


SETTINGS = {
    "containerd": (
        Setting("root", layout.CONTAINERD_DATA_DIR),
        Setting("state", "/run/containerd"),
        Setting("address", layout.RUNTIME_SOCKET, short="a"),
        Setting("config", CONTAINERD_CONFIG, short="c"),
    ),
    "kubelet": (
        Setting("config"),
        Setting("container-runtime-endpoint", layout.RUNTIME_SOCKET, key="containerRuntimeEndpoint"),
        Setting("cgroup-driver", "cgroupfs", key="cgroupDriver"),
        Setting("cgroup-root", "/", key="cgroupRoot"),
        Setting("cgroups-per-qos", "true", key="cgroupsPerQOS"),
    ),
    "kube-apiserver": (
        Setting("encryption-provider-config"),
        Setting("etcd-prefix", "/registry"),
        Setting("etcd-servers"),
        Setting("etcd-servers-overrides"),
    ),
}
TLS = (Setting("tls-cipher-suites"), Setting("tls-min-version"))
# These may change, but not because their variable was forgotten.
# If Slipway's own value changes, make the old the default.
PROTECTIONS = {
    "kube-apiserver": (
        Setting("admission-control-config-file"),
        Setting("allow-privileged"),
        Setting("anonymous-auth", "true"),
        Setting("audit-log-maxage"),
        Setting("audit-log-maxbackup"),
        Setting("audit-policy-file"),
        Setting("audit-webhook-config-file"),
        Setting("authentication-config"),
        Setting("authorization-config"),
        Setting("authorization-mode", "Node,RBAC"),
        Setting("bind-address"),
        Setting("enable-admission-plugins"),
        *TLS,
    ),
    "kube-controller-manager": TLS,
    "kube-scheduler": TLS,
    "etcd": (Setting("cipher-suites"), Setting("quota-backend-bytes"), Setting("tls-min-version")),
    "kubelet": (
        Setting("pod-max-pids"),
        Setting("seccomp-default", "false"),
        *TLS,
        Setting("seccompDefault", "false", key="seccompDefault"),
        *(Setting(key, key=key) for key in ("podPidsLimit", "tlsCipherSuites", "tlsMinVersion")),
    ),
    "kube-proxy": (Setting("nodePortAddresses", key="nodePortAddresses"),),
}
CONFIGS = {"kubelet": layout.KUBELET_CONFIG, "kube-proxy": f"{layout.CONFIG_DIR}/kube-proxy.yaml"}
NAMES = ("containerd", *PROTECTIONS, "firewalld-ports", "ufw-ports")


def of(component: str, read: Reader) -> dict[str, str]:
    """By flag. Nothing if the files do not say."""
    settings = (*SETTINGS.get(component, ()), *PROTECTIONS.get(component, ()))
    if not settings:
        return {"ports": " ".join(_ports(component, read))}
    unit = read(f"{UNIT_DIR}/{component}.service")
    config = _map_in(read(CONFIGS[component])) if component in CONFIGS else {}
    if "ExecStart=" not in unit or config is None:
        return {}
    flags = _flags(unit)
    found = {each.flag: _plain(each, _value(each, flags, config)) for each in settings}
    if component == "containerd":
        loaded = read(CONTAINERD_CONFIG)
        found.update((PAUSE_IMAGE, image) for image in re.findall(r'(?m)^sandbox(?:_image)? = "(.*)"$', loaded))
    return found


def _map_in(text: str) -> dict[str, Any] | None:
    try:
        return dict(json.loads(text))
    except (ValueError, TypeError):
        return None


def flag_in(unit: str, flag: str) -> str:
    return _value(Setting(flag), _flags(unit), {})


def _flags(unit: str) -> list[tuple[str, str]]:
    """A unit of Slipway's has each argument on a line of its own."""
    found = re.findall(r'(?m)^  "?--([\w-]+)=(.*?)"?(?: \\| \$\w+)?$', unit)
    return [(name.replace("_", "-"), value) for name, value in found]


def _value(setting: Setting, flags: list[tuple[str, str]], config: dict[str, Any]) -> str:
    found = [value for name, value in flags if name in (setting.flag, setting.short)]
    value = found[-1] if found else config.get(setting.key, "")
    return spelled(value) or setting.default


def spelled(value: Any) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def _plain(setting: Setting, value: str) -> str:
    """One spelling of each meaning."""
    if setting.flag == "etcd-servers-overrides":
        # Events expire within hours.
        return ",".join(sorted(each for each in value.split(",") if not each.startswith("/events#")))
    if setting.default == "true":
        return "false" if value.lower() in ("false", "f", "0") else "true"
    path = value.removeprefix("unix://")
    path = path.removeprefix("/var") if path.startswith("/var/run/") else path
    return CONTAINERD_CONFIG if path == JOINED_CONTAINERD_CONFIG else path.rstrip("/") or path


def _ports(component: str, read: Reader) -> list[str]:
    if component == "ufw-ports":
        return re.findall(r"[\d-]+/(?:tcp|udp)", read(UFW_PROFILE).replace(":", "-"))
    return ["/".join(pair) for pair in re.findall(r'port="([\d-]+)" protocol="(tcp|udp)"', read(FIREWALLD_POLICY))]
