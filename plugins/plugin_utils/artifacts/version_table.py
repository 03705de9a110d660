"""The one table of versions: the defaults, what goes with what, the safe upgrades, and when each series ends.

The facts are from each project's release policy and upgrade guide. `docs/versions.md` is derived from them.
"""

from __future__ import annotations

import functools
from dataclasses import dataclass
from datetime import date

from ..settings.values import version_key


@dataclass(frozen=True)
class Series:
    """A minor version."""

    project: str  # as in `slipway_PROJECT_version`
    newest: str
    ends: date | None = None  # none has been announced
    is_default: bool = False
    # The least version of each older series from which it may be installed directly. Empty: from any.
    comes_from: tuple[str, ...] = ()
    # For Kubernetes: the least containerd that it needs.
    containerd: str = ""
    # For yurthub: the last series of Kubernetes that OpenYurt certifies it for.
    kubernetes: str = ""
    # For containerd: the first version whose AppArmor profile allows Unix sockets from Linux 6.17 on, and the glibc
    # whose symbols its usual build uses.
    apparmor_fixed: str = ""
    glibc: tuple[int, ...] = ()

    @property
    def name(self) -> str:
        return self.newest.rpartition(".")[0]


@dataclass(frozen=True)
class Tool:
    default: str
    oldest: str


TOOLS = {"helm": Tool("4.2.4", oldest="4.0.0"), "kustomize": Tool("5.8.1", oldest="5.4.3")}

# fmt: off
TABLE = (
    Series("kubernetes", "1.32.13", date(2026, 2, 28), containerd="1.7.0"),
    Series("kubernetes", "1.33.13", date(2026, 6, 28), comes_from=("1.32.0",), containerd="1.7.0"),
    Series("kubernetes", "1.34.13", date(2026, 10, 27), comes_from=("1.33.0",), containerd="1.7.0"),
    Series("kubernetes", "1.35.11", date(2027, 2, 28), comes_from=("1.34.0",), containerd="1.7.0"),
    Series("kubernetes", "1.36.7", date(2027, 6, 28), is_default=True, comes_from=("1.35.0",), containerd="2.2.0"),
    Series("kubernetes", "1.37.3", comes_from=("1.36.0",), containerd="2.2.0"),
    Series("etcd", "3.5.33", date(2027, 7, 8)),
    Series("etcd", "3.6.14", is_default=True, comes_from=("3.5.26",)),
    Series("etcd", "3.7.1", comes_from=("3.6.11",)),
    Series("containerd", "1.7.34", date(2026, 9, 30), apparmor_fixed="1.7.31"),
    Series("containerd", "2.0.11", date(2027, 3, 31), comes_from=("1.7.0",), apparmor_fixed="2.0.9"),
    Series("containerd", "2.1.9", date(2026, 7, 3), comes_from=("2.0.0",), apparmor_fixed="2.1.7", glibc=(2, 34)),
    Series("containerd", "2.2.7", date(2026, 11, 6), comes_from=("2.1.0",), apparmor_fixed="2.2.2", glibc=(2, 34)),
    Series("containerd", "2.3.4", date(2028, 4, 30), is_default=True, comes_from=("1.7.0", "2.0.0", "2.2.0"),
           glibc=(2, 34)),
    Series("runc", "1.5.1", is_default=True),
    Series("cni_plugins", "1.9.1", is_default=True),
    Series("coredns", "1.14.7", is_default=True),
    Series("kube_router", "2.11.1", is_default=True),
    Series("yurthub", "1.6.1", kubernetes="1.30"),
    Series("yurthub", "1.7.0", is_default=True, kubernetes="1.34"),
)
# fmt: on
DEFAULTS = {series.project: series.newest for series in TABLE if series.is_default}
OLDEST = {"kubernetes": "1.32.0", "etcd": "3.5.0", "containerd": "1.7.0", "cni_plugins": "1.0.0", "yurthub": "1.6.0"}
# (project, version) -> what is wrong with it, and the version that mends that.
FAULTY = {("runc", "1.3.3"): ("gives some tmpfs mounts the wrong mode", "1.3.4")}

# The last series whose kubelet is known to obey `failCgroupV1: false`.
LAST_ON_CGROUP_V1 = (1, 37)

PAUSE_REPOSITORY, PAUSE = "registry.k8s.io/pause", "3.10.2"
COREDNS_REPOSITORY = "registry.k8s.io/coredns/coredns"
# What a cluster has by default if its record is from Slipway 0.1.0, which did not note these.
UNRECORDED = {"coredns": "1.12.1", "containerd": "1.7.29", "runc": "1.3.3", "yurthub": "1.7.0"}
UNRECORDED_PAUSE = f"{PAUSE_REPOSITORY}:3.10"


@functools.lru_cache(maxsize=256)
def minor(version: str) -> tuple[int, ...]:
    return version_key(version)[:2]


def of(project: str) -> list[Series]:
    """From the oldest to the newest."""
    return [series for series in TABLE if series.project == project]


def exact(project: str, version: str) -> Series | None:
    return next((series for series in of(project) if minor(series.newest) == minor(version)), None)


def nearest(project: str, version: str) -> Series:
    """A series that the table lacks is taken to be like the one before it."""
    known = of(project)
    return next((series for series in reversed(known) if minor(series.newest) <= minor(version)), known[0])


def runs_on_cgroup_v1(kubernetes: str) -> bool:
    return minor(kubernetes) <= LAST_ON_CGROUP_V1


def is_safe_step(project: str, old: str, new: str) -> bool:
    """Within a series, or up to one that names the old version. Past the table, up to the very next series."""
    if minor(old) >= minor(new):
        return minor(old) == minor(new)
    if (series := exact(project, new)) is None:
        return minor(new) == (minor(old)[0], minor(old)[1] + 1)
    return any(minor(each) == minor(old) and version_key(old) >= version_key(each) for each in series.comes_from)
