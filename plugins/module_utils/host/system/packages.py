"""The distribution's packages, through apt or dnf/yum."""

from __future__ import annotations

import re
import shutil
import time
from collections.abc import Callable

from ...deadline import Deadline
from ...errors import DeadlineExceeded, SlipwayError
from . import files, offline_packages, process

APT_ENVIRONMENT = {"DEBIAN_FRONTEND": "noninteractive", "NEEDRESTART_SUSPEND": "1"}
# Without a pseudo-terminal dpkg stays in apt's process group, where a deadline reaches it.
APT = ["apt-get", "-q", "-y", "-o", "Dpkg::Use-Pty=0", "-o", "Dpkg::Options::=--force-confold"]
DPKG_STATUS = "/var/lib/dpkg/status"
# How apt, dpkg, rpm, dnf and yum give up on a lock. apt can be told to wait for only one of its three.
LOCKED = re.compile(
    r"(?m)^.*(Could not get lock|(is|was) locked by another process|transaction lock.*temporarily unavailable"
    r"|Failed to obtain rpm transaction lock|already locked by|holding the yum lock).*$"
)
LOCK_POLL_SECONDS = 2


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


def held() -> dict[str, bool]:
    """Package that dpkg is told to keep as it is -> whether it is installed."""
    status = files.read_text(DPKG_STATUS)
    found = {}
    for hold in re.finditer(r"\nStatus: hold \S+ (\S+)", status):
        name = status[status.rfind("Package: ", 0, hold.start()) :].split(None, 2)[1]
        found[name] = hold.group(1) not in ("not-installed", "config-files")
    return found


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
    with offline_packages.unpacked() as folder:
        if tool == "apt-get":
            _apt_install(wanted, folder, deadline, announce)
        else:
            _dnf_install(tool, wanted, folder, deadline, announce)


def remove(names: list[str], deadline: Deadline) -> str | None:
    """Remove packages, but none that another one needs or that the operator has adopted. Return why any are left."""
    present = sorted(set(names) & _names(deadline))
    holds = held()
    adopted = [name for name in present if name in holds or _is_configured(name, deadline)]
    complaints = [f"{', '.join(adopted)}, which someone has put on hold or configured."] if adopted else []
    if doomed := [name for name in present if name not in adopted]:
        tool = ["dpkg", "--purge"] if manager() == "apt-get" else ["rpm", "--erase"]
        finished = _patiently([*tool, *doomed], deadline)
        # Its first lines say what needs them.
        complaints += [" ".join(" ".join(finished.output.splitlines()[:8]).split())] if finished.status else []
    return f"Some packages were left installed: {' '.join(complaints)}" if complaints else None


def _is_configured(name: str, deadline: Deadline) -> bool:
    """Slipway edits no package's configuration file, and a removal would take it along."""
    verdict = process.attempt(["dpkg" if manager() == "apt-get" else "rpm", "--verify", name], deadline)
    return re.search(r"(?m)^..5\S* +c /", verdict.output) is not None


def _patiently(command: list[str], deadline: Deadline) -> process.Finished:
    return _once_unlocked(lambda: process.attempt(command, deadline, APT_ENVIRONMENT), deadline)


def _once_unlocked(attempt: Callable[[], process.Finished], deadline: Deadline) -> process.Finished:
    while (finished := attempt()).status and (lock := LOCKED.search(finished.output)):
        # With less time, the next try would be cut short and say nothing of the lock.
        if deadline.remaining() < 3 * LOCK_POLL_SECONDS:
            raise DeadlineExceeded(f"The deadline passed while waiting for the package manager's lock: {lock.group()}")
        time.sleep(LOCK_POLL_SECONDS)
    return finished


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

    def rehearsed(more: tuple[str, ...]) -> process.Finished:
        rehearsal = process.attempt([*command, *more, "--simulate"], deadline, APT_ENVIRONMENT)
        if rehearsal.status:
            return rehearsal
        # An upgrade has its old version in brackets. What others install meanwhile is not ours either.
        announce(sorted(set(re.findall(r"(?m)^Inst ([^\s:]+)\S* \(", rehearsal.output)) - _names(deadline)))
        return process.attempt([*command, *more], deadline, APT_ENVIRONMENT)

    def attempt(*more: str) -> process.Finished:
        return _once_unlocked(lambda: rehearsed(more), deadline)

    if not offline and not attempt().status:
        return
    # The usual causes: an installation that was killed, and lists that are missing or stale.
    _patiently(["dpkg", "--force-confold", "--configure", "-a"], deadline)
    update = _patiently([*apt, "update"], deadline)
    if (last := attempt()).status and (last := attempt("--fix-broken")).status:
        causes = [last.output[-2000:].strip(), *re.findall(r"(?m)^(?:E:|W: Failed) .*", update.output)[:3]]
        if holds := sorted(held()):
            causes.append(f"On hold, which `apt-mark unhold` ends: {', '.join(holds[:20])}.")
        raise SlipwayError(f"apt-get cannot install {', '.join(wanted)}:\n" + "\n".join(causes))


def _dnf_install(
    tool: str, wanted: list[str], offline: str, deadline: Deadline, announce: Callable[[list[str]], None]
) -> None:
    command = [tool, "-y", "--setopt=install_weak_deps=False", "install"]
    before, arguments = _names(deadline), wanted
    if offline:
        bundled = offline_packages.rpm_files(offline, [name for name in wanted if not name.startswith("/")])
        missing = [path for path in bundled if name_in(path, deadline) not in before]
        arguments = ["--disablerepo=*", *missing, *(name for name in wanted if name.startswith("/"))]
    finished = _patiently([*command, *arguments], deadline)
    # Only those that it names: others may have installed some while it waited for the lock.
    announce(sorted((_names(Deadline(30)) - before) & set(finished.output.split())))
    if finished.status:
        raise SlipwayError(f"{tool} cannot install {', '.join(wanted)}:\n{finished.output[-2000:]}")
