"""Asking and telling systemd."""

from __future__ import annotations

from dataclasses import dataclass, field

from ...deadline import Deadline
from ..reconcile.resources import UNIT_DIR
from ..reconcile.unit_file import start_record_path
from . import files, process

PROPERTIES = "Id,LoadState,ActiveState,UnitFileState,NeedDaemonReload,NRestarts"
# With this, systemctl works on the files alone, as in a chroot. Debian's scripts would reload all units several times.
OFFLINE = {"SYSTEMD_OFFLINE": "1"}


@dataclass(frozen=True)
class UnitState:
    exists: bool = False
    state: str = "inactive"
    enabled: bool = False
    needs_reload: bool = False
    restarts: int = 0
    # Path -> digest of what the unit loaded when it last started.
    started: dict[str, str] = field(default_factory=dict)

    @property
    def active(self) -> bool:
        return self.state == "active"


def states(names: list[str], deadline: Deadline) -> dict[str, UnitState]:
    if not names:
        return {}
    output = process.run(["systemctl", "show", f"--property={PROPERTIES}", *map(_service, names)], deadline)
    found = {}
    for name, block in zip(names, output.strip().split("\n\n")):
        values = dict(line.split("=", 1) for line in block.splitlines() if "=" in line)
        record = (line.partition("  ") for line in files.read_text(start_record_path(name)).splitlines())
        found[name] = UnitState(
            exists=values["LoadState"] != "not-found",
            state=values["ActiveState"],
            enabled=values.get("UnitFileState") == "enabled",
            needs_reload=values["NeedDaemonReload"] == "yes",
            restarts=int(values.get("NRestarts", 0)),
            started={path: digest for digest, _, path in record},
        )
    return found


def state(name: str, deadline: Deadline) -> UnitState:
    return states([name], deadline)[name]


def reload(deadline: Deadline) -> None:
    process.run(["systemctl", "daemon-reload"], deadline)


def enable(name: str, deadline: Deadline) -> None:
    process.run(["systemctl", "enable", "--no-reload", _service(name)], deadline)


def introduce(name: str, deadline: Deadline) -> None:
    """Enable a unit that systemd has not met yet. That seldom needs a reload, which stalls all of systemd."""
    # `systemctl enable` would leave every unit marked as in need of one.
    files.point(_wanted_link(name), f"{UNIT_DIR}/{_service(name)}")
    loaded = state(name, deadline)
    if not (loaded.exists and loaded.enabled) or loaded.needs_reload:
        enable(name, deadline)
        reload(deadline)


def restart(name: str, deadline: Deadline) -> None:
    process.run(["systemctl", "restart", _service(name)], deadline)


def stop(name: str, deadline: Deadline) -> None:
    process.run(["systemctl", "stop", _service(name)], deadline)


def resume(name: str) -> None:
    """After a failure, which may be that of a deadline. It neither waits nor fails."""
    process.run_for(10, ["systemctl", "start", "--no-block", _service(name)])


def retire(name: str, deadline: Deadline) -> None:
    """Stop and disable a unit, whether or not its file is still there."""
    current = state(name, deadline)
    if current.state != "inactive":
        stop(name, deadline)
        process.attempt(["systemctl", "reset-failed", _service(name)], deadline)
    if current.enabled:
        process.run(["systemctl", "disable", "--no-reload", _service(name)], deadline)
    files.remove(_wanted_link(name))


def displace(names: list[str], deadline: Deadline) -> None:
    """Stop and disable those of the units that are a package's, and that its installation has set going."""
    for name, found in states(names, deadline).items():
        if found.state != "inactive" and (found.enabled or found.active):
            stop(name, deadline)
            process.attempt(["systemctl", "reset-failed", _service(name)], deadline)
        if found.enabled:
            process.run(["systemctl", "disable", _service(name)], deadline, OFFLINE)
            if state(name, deadline).enabled:
                reload(deadline)


def last_log(name: str) -> str:
    """The unit's last lines. A program that rejects a flag prints its usage too, so errors are picked out."""
    command = ["journalctl", "--unit", _service(name), "--lines=1500", "--since=-10min", "--output=cat", "--no-pager"]
    lines = [line for line in process.run_for(5, command).output.splitlines() if line.strip()]
    causes = ("Error:", "flag provided but not defined", "invalid value", "[ALERT]")
    earlier = list(dict.fromkeys(line for line in lines[:-15] if line.startswith(causes)))[-3:]
    return f"Last log lines of {name}:\n" + "\n".join(f"  {line[:400]}" for line in [*earlier, *lines[-15:]])


def _wanted_link(name: str) -> str:
    return f"{UNIT_DIR}/multi-user.target.wants/{_service(name)}"


def _service(name: str) -> str:
    return f"{name}.service"
