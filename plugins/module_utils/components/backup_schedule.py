"""Backups by a systemd timer."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from .. import layout
from ..agents import archive, backup, sealing, tls
from ..host.reconcile.probes import Prints
from ..host.reconcile.resources import UNIT_DIR, Component, Delivered, File, Unit
from ..host.reconcile.unit_file import quote
from ..host.records import identity, kept
from .pieces import checks
from .pieces.agent import LIBRARY, Agent

NAME, NEVER_NAME = NAMES = ("backup-schedule", "backup-never")
NEVER = "never"
PASSPHRASE = f"{layout.CONFIG_DIR}/backup-passphrase"
JOB = "slipway-backup"
# From these a later run learns what an unset variable keeps.
TIMER = f"{UNIT_DIR}/{JOB}.timer"
SETTINGS = f"{LIBRARY}/backup/settings.json"
NEVER_MARK = f"{LIBRARY}/backup-never"
# A job at work, and what systemd remembers of the last one.
FORGET = f'systemctl stop {JOB}.service; systemctl reset-failed {JOB}.service; rm -f -- "$@"'

RELOAD_IF_CHANGED = (
    f"systemctl show --property=LoadState,NeedDaemonReload {JOB}.timer {JOB}.service | grep -qE '=(yes|not-found)' "
    "|| exit 0; systemctl daemon-reload"
)


@dataclass(frozen=True)
class Spec:
    schedule: str
    etcd_endpoints: list[str]
    key_paths: list[str]
    versions: dict[str, str]
    keep: int = 7
    command: list[str] = field(default_factory=list)
    # The cluster has a command that this host was not given.
    withheld: bool = False
    encrypted: bool = False
    python: str = ""
    etcd_data: str = layout.ETCD_DATA_DIR

    def __post_init__(self) -> None:
        plain = self.schedule.isprintable() and not set(self.schedule) & set("%\\")
        checks.require(plain, "schedule", self.schedule, "a systemd time such as daily")


def source(etcd_endpoints: list[str], key_paths: list[str], versions: dict[str, str], etcd_data: str) -> dict[str, Any]:
    """What a control-plane host makes a backup of."""
    client = "apiserver-etcd-client"
    return {
        "etcd_endpoints": etcd_endpoints,
        "etcd_credentials": [layout.ETCD_CA, layout.certificate(client), layout.key(client)],
        "key_paths": key_paths,
        "versions": versions,
        "record": identity.PATH,
        "kept": kept.path_of("*"),
        "folder": layout.BACKUP_DIR,
        "etcd_data": etcd_data,
    }


def components(spec: Spec) -> list[Component]:
    if spec.schedule == NEVER:
        return [Component(NEVER_NAME, files=(File(NEVER_MARK, "slipway_backup_schedule is `never`.\n"),))]
    settings = {
        "source": source(spec.etcd_endpoints, spec.key_paths, spec.versions, spec.etcd_data),
        "schedule": spec.schedule,
        "keep": spec.keep,
        "command": spec.command,
        "withheld": spec.withheld,
        "passphrase": PASSPHRASE if spec.encrypted else "",
    }
    agent = Agent(backup, spec.python, settings, imports=(archive, sealing, tls))
    job = (
        "[Unit]\nDescription=Back up the Kubernetes cluster\nAfter=etcd.service\n\n"
        f"[Service]\nType=oneshot\nNice=10\nTimeoutStartSec=2h\nExecStart={' '.join(map(quote, agent.command))}\n"
    )
    timer = (
        "[Unit]\nDescription=Back up the Kubernetes cluster\nPartOf=slipway-backup-schedule.service\n\n"
        f"[Timer]\nOnCalendar={spec.schedule}\nAccuracySec=1s\nPersistent=true\n"
    )
    return [
        Component(
            name=NAME,
            packages=("openssl",) if spec.encrypted else (),
            files=(*agent.files, File(f"{UNIT_DIR}/{JOB}.service", job), File(TIMER, timer)),
            delivered=(Delivered(PASSPHRASE, 0o600),) if spec.encrypted else (),
            # A service stands for the timer, so that the timer restarts, and rolls back, like all else.
            unit=Unit(
                "slipway-backup-schedule",
                "Schedule backups of the Kubernetes cluster",
                [
                    ["systemd-analyze", "calendar", "--", spec.schedule],
                    ["sh", "-c", RELOAD_IF_CHANGED],
                    ["systemctl", "restart", "--no-block", f"{JOB}.timer"],
                ],
                settings={"Type": "oneshot"},
            ),
            probes=(Prints(["systemctl", "is-active", f"{JOB}.timer"], ["active"], "the backup timer is not"),),
            starts_beside=("kube-proxy", "network", "kube-router"),
            teardown=(
                "sh",
                "-c",
                FORGET,
                "sh",
                f"/var/lib/systemd/timers/stamp-{JOB}.timer",
                f"{layout.BACKUP_DIR}/{backup.FAILED}",
            ),
        )
    ]
