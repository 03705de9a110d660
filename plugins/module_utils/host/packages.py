"""The distribution's packages, through apt or dnf/yum."""

from __future__ import annotations

import shutil

from ..deadline import Deadline
from ..errors import SlipwayError
from . import process

APT_ENVIRONMENT = {"DEBIAN_FRONTEND": "noninteractive", "NEEDRESTART_SUSPEND": "1"}
# Without a pseudo-terminal dpkg stays in apt's process group, where a deadline reaches it.
APT = ["apt-get", "-q", "-y", "-o", "Dpkg::Use-Pty=0", "-o", "DPkg::Lock::Timeout=3600"]


def manager() -> str | None:
    return next((name for name in ("apt-get", "dnf", "yum") if shutil.which(name, path=process.SYSTEM_PATH)), None)


def installed(deadline: Deadline) -> set[str]:
    tool = manager()
    if tool is None:
        return set()
    if tool == "apt-get":
        listing = process.run(["dpkg-query", "--show", "--showformat=${db:Status-Status} ${Package}\\n"], deadline)
        return {line.split()[1] for line in listing.splitlines() if line.startswith("installed ")}
    return set(process.run(["rpm", "--query", "--all", "--queryformat", "[%{PROVIDENAME}\\n]"], deadline).split("\n"))


def install(names: list[str], deadline: Deadline) -> list[str]:
    """Install packages, and return all that this added, dependencies included."""
    tool = manager()
    if tool is None:
        raise SlipwayError(f"{', '.join(names)} must be installed, but this host has none of apt-get, dnf and yum.")
    before = _names(deadline)
    if tool == "apt-get":
        _apt_install(names, deadline)
    else:
        process.run([tool, "-y", "--setopt=install_weak_deps=False", "install", *names], deadline)
    return sorted(_names(deadline) - before)


def remove(names: list[str], deadline: Deadline) -> str | None:
    """Remove packages, but none that another one needs. Return the tool's complaint, if any."""
    present = sorted(set(names) & _names(deadline))
    if not present:
        return None
    tool = ["dpkg", "--purge"] if manager() == "apt-get" else ["rpm", "--erase"]
    finished = process.attempt([*tool, *present], deadline, APT_ENVIRONMENT)
    return f"Some packages were left installed: {finished.output[-600:]}" if finished.status else None


def _names(deadline: Deadline) -> set[str]:
    if manager() == "apt-get":
        return installed(deadline)
    return set(process.run(["rpm", "--query", "--all", "--queryformat", "%{NAME}\\n"], deadline).split())


def _apt_install(names: list[str], deadline: Deadline) -> None:
    command = [*APT, "install", "--no-install-recommends", *names]
    first = process.attempt(command, deadline, APT_ENVIRONMENT)
    if not first.status:
        return
    # The usual causes: an installation that was killed, and lists that are missing or stale.
    if "dpkg --configure -a" in first.output:
        process.attempt(["dpkg", "--configure", "-a"], deadline, APT_ENVIRONMENT)
    process.attempt([*APT, "update"], deadline, APT_ENVIRONMENT)
    process.run([*command, "--fix-broken", "--no-remove"], deadline, APT_ENVIRONMENT)
