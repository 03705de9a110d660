"""The cluster's status, for people."""

from __future__ import annotations

from typing import Any

from ..artifacts.releases import KUBERNETES_PROGRAMS

HEADINGS = ("HOST", "ROLES", "NODE", "KUBERNETES", "UNITS", "ETCD", "CERTIFICATES", "RENEWED", "BACKUP", "DRIFT")
RELEASE_HEADINGS = ("RELEASE", "NAMESPACE", "REVISION", "STATUS")
RELEASE_FIELDS = ("name", "namespace", "revision", "status")


def table(status: dict[str, Any]) -> str:
    hosts = _aligned([HEADINGS, *map(_row, status["hosts"])])
    releases = [tuple(str(each[field]) for field in RELEASE_FIELDS) for each in status["releases"]]
    return f"{hosts}\n\n{_aligned([RELEASE_HEADINGS, *releases])}" if releases else hosts


def _aligned(rows: list[tuple[str, ...]]) -> str:
    widths = [max(len(row[column]) for row in rows) for column in range(len(rows[0]))]
    return "\n".join(
        "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip() for row in rows
    )


def _row(host: dict[str, Any]) -> tuple[str, ...]:
    start = host["name"], ",".join(host["roles"]), {True: "Ready", False: "NotReady", None: "-"}[host["ready"]]
    if not host["reachable"]:
        return *start, "-", "unreachable", "-", "-", "-", "-", "-"
    versions, etcd, age = host["versions"], host["etcd"], host["last_backup_seconds"]
    down = [name for name, state in host["units"].items() if state != "healthy"]
    return (
        *start,
        "/".join(sorted({versions[name] for name in KUBERNETES_PROGRAMS if name in versions})) or "-",
        f"down: {','.join(down)}" if down else f"{len(host['units'])} healthy",
        f"{versions['etcd']} {etcd['size'] / 2**20:.0f} MiB{' leader' * etcd['leads']}" if etcd else "-",
        f"until {host['certificate_expiry'][:10]}" if host["certificate_expiry"] else "-",
        "FAILING" if host["renewal_failure"] else (host["last_renewal"] or "-")[:10],
        "-" if age is None else f"{age / 3600:.1f} h ago",
        str(len(host["drift"]) or "none"),
    )
