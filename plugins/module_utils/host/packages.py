"""The distribution's packages, through apt or dnf/yum."""

from __future__ import annotations

import re
import shutil
from collections.abc import Callable

from ..deadline import Deadline
from ..errors import SlipwayError
from . import offline_packages, process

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


def name_in(package_file: str, deadline: Deadline) -> str:
    if manager() == "apt-get":
        return process.run(["dpkg-deb", "--field", package_file, "Package"], deadline).strip()
    query = ["rpm", "--query", "--nosignature", "--queryformat", "%{NAME}", "--package", package_file]
    return process.run(query, deadline).strip()


def install(wanted: list[str], deadline: Deadline, announce: Callable[[list[str]], None]) -> None:
    """Install packages by name or path. `announce` hears of all that this adds, where possible beforehand."""
    tool = manager()
    if tool is None:
        raise SlipwayError(f"{', '.join(wanted)} must be installed, but this host has none of apt-get, dnf and yum.")
    before = _names(deadline)
    try:
        with offline_packages.unpacked() as folder:
            if tool == "apt-get":
                _apt_install(wanted, folder, deadline, lambda names: announce(sorted(set(names) - before)))
            else:
                _dnf_install(tool, wanted, folder, before, deadline)
    finally:
        announce(sorted(_names(Deadline(30)) - before))


def remove(names: list[str], deadline: Deadline) -> str | None:
    """Remove packages, but none that another one needs. Return the tool's complaint, if any."""
    present = sorted(set(names) & _names(deadline))
    if not present:
        return None
    tool = ["dpkg", "--purge"] if manager() == "apt-get" else ["rpm", "--erase"]
    finished = process.attempt([*tool, *present], deadline, APT_ENVIRONMENT)
    return f"Some packages were left installed: {finished.output[-600:]}" if finished.status else None


def _names(deadline: Deadline) -> set[str]:
    """Half-installed ones too."""
    if manager() == "apt-get":
        listing = process.run(["dpkg-query", "--show", "--showformat=${db:Status-Status} ${Package}\\n"], deadline)
        absent = ("not-installed ", "config-files ")
        return {line.split()[1] for line in listing.splitlines() if not line.startswith(absent)}
    return set(process.run(["rpm", "--query", "--all", "--queryformat", "%{NAME}\\n"], deadline).split())


def _apt_install(wanted: list[str], offline: str, deadline: Deadline, announce: Callable[[list[str]], None]) -> None:
    apt = [*APT, *(offline_packages.apt_options(offline) if offline else [])]
    command = [*apt, "install", "--no-install-recommends", "--no-remove", *wanted]

    def attempt(*more: str) -> process.Finished:
        rehearsal = process.attempt([*command, *more, "--simulate"], deadline, APT_ENVIRONMENT)
        if rehearsal.status:
            return rehearsal
        announce(re.findall(r"^Inst ([^\s:]+)", rehearsal.output, re.MULTILINE))
        return process.attempt([*command, *more], deadline, APT_ENVIRONMENT)

    if not offline and not attempt().status:
        return
    # The usual causes: an installation that was killed, and lists that are missing or stale.
    process.attempt(["dpkg", "--configure", "-a"], deadline, APT_ENVIRONMENT)
    process.attempt([*apt, "update"], deadline, APT_ENVIRONMENT)
    if (last := attempt()).status and (last := attempt("--fix-broken")).status:
        raise SlipwayError(f"apt-get cannot install {', '.join(wanted)}:\n{last.output[-2000:]}")


def _dnf_install(tool: str, wanted: list[str], offline: str, present: set[str], deadline: Deadline) -> None:
    command = [tool, "-y", "--setopt=install_weak_deps=False", "install"]
    if offline:
        bundled = offline_packages.rpm_files(offline, [name for name in wanted if not name.startswith("/")])
        missing = [path for path in bundled if name_in(path, deadline) not in present]
        wanted = ["--disablerepo=*", *missing, *(name for name in wanted if name.startswith("/"))]
    process.run([*command, *wanted], deadline)
