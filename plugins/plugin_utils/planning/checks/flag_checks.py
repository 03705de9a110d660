"""The operator's flags and feature gates that the version which is to run would not start with."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Any

from ....module_utils import flags
from ...artifacts import retired_flags as retired
from ...settings.inventory import grouped
from ...settings.roles import CONTROL_PLANE, ETCD
from ..model.cluster import Cluster, Host
from ..specs.named_files import CONFIGS, VARIABLES

# A flag -> what to do besides removing it.
ADVICE = {
    "enable-v2": "If anything used the v2 API, first see that `etcdutl check v2store` finds no data of it.",
    "pod-infra-container-image": "The image is set by slipway_pause_image.",
}
# As Go reads a boolean.
TRUTHS = {"true": True, "t": True, "1": True, "false": False, "f": False, "0": False}


def refusals(cluster: Cluster) -> Iterator[str]:
    return grouped(
        (host.name, text)
        for host in cluster.surveyed
        if host.selected
        for program in _programs(host)
        for text in _misfits(program, cluster.version_on(host, program), host)
    )


def _programs(host: Host) -> Iterator[str]:
    if ETCD in host.roles:
        yield "etcd"
    if CONTROL_PLANE in host.roles:
        yield from ("kube-apiserver", "kube-controller-manager", "kube-scheduler")
    if host.is_node:
        yield from ("kubelet", "kube-proxy")


def _misfits(program: str, version: str, host: Host) -> Iterator[str]:
    variable = VARIABLES[program]
    # With its configuration file, kube-proxy ignores its flags.
    arguments = {} if program == "kube-proxy" else flags.given(program, getattr(host.settings, variable))
    given = {name: value for name, value in arguments.items() if value is not None}
    for name, value in given.items():
        for word in (name, *(f"{name}={item}" for item in _pairs(value))):
            if retired.lists(retired.FLAGS.get(program, {}), word, version):
                yield f"{program} {version} no longer has --{word}. Take it out of slipway_{variable}.{_advice(name)}"
    if program == "etcd":
        return
    configured = getattr(host.settings, CONFIGS[program]).get("featureGates") if program in CONFIGS else None
    gates = {
        **{name: (value, CONFIGS[program]) for name, value in _pairs(configured).items()},
        **{name: (value, variable) for name, value in _pairs(given.get("feature-gates")).items()},
    }
    # A gate is locked by the version that the program emulates, and is gone by its own.
    emulated = re.search(r"(?:^|,|kube=)(\d+\.\d+)", flags.spelled(given.get("emulated-version", "")))
    for name, (value, where) in gates.items():
        locks = retired.LOCKED_AGAINST[TRUTHS[value]] if value in TRUTHS else {}
        way_out = f"Take it out of slipway_{where}."
        if retired.lists(retired.GATES, name, version):
            yield f"{program} {version} no longer has the feature gate {name}. {way_out}"
        elif retired.lists(locks, name, emulated.group(1) if emulated else version):
            yield f"{program} {version} does not let the feature gate {name} be {value}. {way_out}"


def _pairs(value: Any) -> Mapping[str, str]:
    """The items of a flag's value, however it is written, each with what follows its `=`."""
    items = (item.partition("=") for item in ("" if value is None else flags.spelled(value)).split(","))
    return {name.strip().removeprefix("kube:"): rest.strip().lower() for name, _sign, rest in items if name.strip()}


def _advice(flag: str) -> str:
    return f" {ADVICE[flag]}" if flag in ADVICE else ""
