"""What the survey says of a host's backups. Read-only."""

from __future__ import annotations

import calendar
import json
import os
import re
import time
from contextlib import suppress
from typing import Any

from ... import layout
from ...agents import archive, backup, sealing
from ...components.backup_schedule import JOB, NAME, NEVER, NEVER_MARK, NEVER_NAME, PASSPHRASE, SETTINGS, TIMER
from ...host.reconcile.observation import Observation
from ...host.system import files, process

# From the time that a backup is due until it is missed.
GRACE_SECONDS = 900


def of(host: Observation) -> dict[str, Any]:
    """The survey's fields."""
    names = sorted(os.listdir(layout.BACKUP_DIR)) if os.path.isdir(layout.BACKUP_DIR) else []
    names = [name for name in names if not name.startswith(".")]
    policy = _policy(host)
    return {
        "backups": names,
        "last_backup": _age(f"{layout.BACKUP_DIR}/{backup.LAST}"),
        "backup_policy": policy,
        "backup_trouble": _trouble(host, policy["schedule"], names) if policy and NAME in host.ledger else "",
    }


def fault_of(schedule: str) -> str:
    """Only systemd can tell whether it is a time."""
    answer = process.run_for(10, ["systemd-analyze", "calendar", "--", schedule])
    return answer.output.strip().partition("\n")[0][:200] if answer.status else ""


def described(name: str, passphrase: str) -> dict[str, Any] | None:
    """What a restore must know of an archive, if that lies here."""
    path, own = f"{layout.BACKUP_DIR}/{name}", files.read_text(PASSPHRASE)
    if not (backup.kind_of(name) and os.path.isfile(path)):
        return None
    try:
        fitting = sealing.fitting(path, [passphrase, own]) if sealing.is_sealed(path) else ""
        with sealing.opened(path, fitting) as content:
            manifest, keys = archive.read(content)
    except archive.Unusable as error:
        return {"fault": f"{path} {error}."}
    except OSError as error:
        return {"fault": f"{path} cannot be read: {error.strerror}."}
    return {"manifest": manifest, "public": archive.without_secrets(keys), "by_own": fitting not in ("", passphrase)}


def _policy(host: Observation) -> dict[str, Any] | None:
    """As its files have it. What they do not say is left out."""
    if NEVER_NAME in host.ledger and NAME not in host.ledger:
        return {"schedule": NEVER, "intact": True, "age": _age(NEVER_MARK) or 0}
    if NAME not in host.ledger:
        return None
    found = re.search(r"(?m)^OnCalendar=(.+)$", files.read_text(TIMER))
    policy: dict[str, Any] = {
        "schedule": found.group(1) if found else "",
        "intact": host.intact(TIMER) and host.intact(SETTINGS),
        "age": min((age for path in (TIMER, SETTINGS, PASSPHRASE) if (age := _age(path)) is not None), default=0),
    }
    with suppress(ValueError, KeyError, TypeError):
        settings = json.loads(files.read_text(SETTINGS))
        if host.intact(SETTINGS) and "schedule" in settings:  # so that an edit of the timer is undone
            policy["schedule"] = settings["schedule"]
        policy["encrypted"] = bool(settings["passphrase"])
        policy["keep"] = max(1, int(settings["keep"]))
        if not settings.get("withheld"):
            policy["command"] = [str(word) for word in settings["command"]]
    return policy


def _trouble(host: Observation, schedule: str, names: list[str]) -> str:
    reason, state = files.read_text(f"{layout.BACKUP_DIR}/{backup.FAILED}")[:300], host.units[JOB].state
    if reason or state == "failed":
        return f"the last backup failed{f' ({reason})' * bool(reason)}; see `journalctl -u {JOB}`"
    # Until the timer has made one, only the time since it was set counts.
    has_run = backup.SCHEDULED in map(backup.kind_of, names)
    marks = [f"{layout.BACKUP_DIR}/{backup.LAST}"] * has_run + [TIMER]
    since = next((os.path.getmtime(path) for path in marks if os.path.exists(path)), None)
    due = due_after(schedule, since) if schedule and since and state == "inactive" else None
    if due and time.time() > due + GRACE_SECONDS:
        missed = time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(due))
        return f"the backups are stale: none has succeeded since one was due at {missed}; run `systemctl start {JOB}`"
    return ""


def due_after(schedule: str, moment: float) -> float | None:
    command = ["systemd-analyze", "calendar", f"--base-time=@{int(moment)}", "--", schedule]
    pattern = r"(?m)^ *(?:Next elapse|\(in UTC\)): \w+ (\S+ \S+) (?:UTC|GMT)$"
    found = re.findall(pattern, process.run_for(10, command).output)
    return calendar.timegm(time.strptime(found[-1], "%Y-%m-%d %H:%M:%S")) if found else None


def _age(path: str) -> float | None:
    return time.time() - os.path.getmtime(path) if os.path.exists(path) else None
