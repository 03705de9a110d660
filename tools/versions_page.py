"""Prints docs/versions.md from the table of versions."""

from __future__ import annotations

from ansible_collections.slipway.k8s.plugins.plugin_utils.artifacts import version_table as table
from ansible_collections.slipway.k8s.plugins.plugin_utils.artifacts.version_table import Series

PAGE = """\
# Versions

<!-- Made by `make derive` from plugins/plugin_utils/artifacts/version_table.py and tools/versions_page.py. -->

Use this page to choose versions, or the next step of [an upgrade](upgrades.md). The defaults are in bold, and the
default pause image is `{pause}`. [Support](support.md) says which versions have run for real.

| Program | Series | Newest known | End of life | Upgrade to it from | Goes with |
|---|---|---|---|---|---|
{rows}

The facts are from each project's release policy and upgrade guide. A later patch may be out, and you may name it. A
project with no date here usually mends only its newest release. The oldest versions that Slipway accepts are
{oldest}.

## Which version a cluster gets

For each program, and for the pause image, the first of these counts:

1. The one that you name, as in `slipway_etcd_version` or `slipway_pause_image`.
2. The one that the cluster has. So updating Slipway changes no version, and a new node gets what the others run.
3. The one that `slipway_bundle` holds. If a folder has several, it is the newest up to the default series.
4. The default. For Kubernetes, that is the newest series up to the default that goes with your containerd and, if the
   new cluster has edge nodes, with its yurthub.

There is one exception. When you raise Kubernetes to a series that needs a later containerd, and have not named a
containerd, the run brings that along and says so in its plan. If you have named one, if the bundle lacks a later one,
or if it is more than one safe step away, the run is refused and names the version to set.

A host whose glibc is too old for containerd's usual build gets the static build of the same release.

## helm and kustomize

These serve [charts](chart-sources.md) and [kustomizations](kustomizations.md). A cluster does not keep their versions.
A run takes the one that you name, else the newest that `slipway_bundle` holds, else the default.

| Variable | Default | Oldest accepted |
|---|---|---|
{tools}

## Warnings and refusals

The plan and [`status`](status.md) warn about a series that has ended, one that is newer than this table, and a release
with a known fault. A warning does not fail a run.

| A node has | Slipway |
|---|---|
| cgroup v1 | Warns, and sets the kubelet's `failCgroupV1: false`. After Kubernetes {last_on_v1} it refuses the node. |
| AppArmor and Linux 6.17 or later | Refuses a containerd whose profile denies pods their Unix sockets. |
| A containerd older than its Kubernetes needs | Refuses an upgrade that leads there, and warns about a new node. |

Where a node already runs such a pair, the refusal is a warning, so that you can still manage the cluster.
"""


def page() -> str:
    return PAGE.format(
        pause=f"{table.PAUSE_REPOSITORY}:{table.PAUSE}",
        rows="\n".join(map(_row, table.TABLE)),
        tools="\n".join(f"| `slipway_{name}_version` | {t.default} | {t.oldest} |" for name, t in table.TOOLS.items()),
        oldest=", ".join(f"{project} {version}" for project, version in table.OLDEST.items()),
        last_on_v1=".".join(map(str, table.LAST_ON_CGROUP_V1)),
    )


def _row(series: Series) -> str:
    needs = (
        series.containerd and f"containerd {series.containerd} or later",
        series.kubernetes and f"Kubernetes up to {series.kubernetes}",
        series.glibc and f"glibc {'.'.join(map(str, series.glibc))}",
        series.apparmor_fixed and f"AppArmor on Linux 6.17 from {series.apparmor_fixed} on",
    )
    cells = (
        f"`{series.project}`",
        series.name,
        f"**{series.newest}**" if series.is_default else series.newest,
        str(series.ends or ""),
        ", ".join(each.removesuffix(".0") if each.endswith(".0") else f"{each} or later" for each in series.comes_from),
        "; ".join(map(str, filter(None, needs))),
    )
    return f"| {' | '.join(cells)} |"


if __name__ == "__main__":
    print(page(), end="")
