"""The distribution's packages, through apt or dnf."""

from __future__ import annotations

import os
import platform
import re
import shutil
import time
from collections.abc import Callable

from ...deadline import Deadline
from ...errors import DeadlineExceeded, SlipwayError
from . import dnf, files, offline_packages, process, systemd

APT_ENVIRONMENT = {"DEBIAN_FRONTEND": "noninteractive", "NEEDRESTART_SUSPEND": "1"}
# Without a pseudo-terminal dpkg stays in apt's process group, where a deadline reaches it.
APT = ["apt-get", "-q", "-y", "-o", "Dpkg::Use-Pty=0", "-o", "Dpkg::Options::=--force-confold"]
DPKG_STATUS = "/var/lib/dpkg/status"
# How apt, dpkg, rpm and dnf give up on a lock. apt can be told to wait for only one of its three.
LOCKED = re.compile(
    r"(?m)^.*(Could not get lock|(is|was) locked by another process|transaction lock.*temporarily unavailable"
    r"|Failed to obtain rpm transaction lock|already locked by).*$"
)
LOCK_POLL_SECONDS = 2
BUNDLE_ADVICE = "\nIts only source is the bundle. Make that again from this inventory, on a host like this one."
RPM_BUILD = "-%{VERSION}-%{RELEASE}.%{ARCH}"
# What a transaction would add for some of its packages alone.
Foresee = Callable[[list[str]], set[str]]
# Hears of all that a transaction adds.
Announce = Callable[[set[str], Foresee], None]


class Unremovable(SlipwayError):
    """Nothing needs these packages, and yet their removal has failed."""


def manager() -> str | None:
    """Either family offers the other's tools, so apt counts beside dnf only if it has installed anything."""
    other = dnf.program()
    is_used = not other or (os.path.isfile(DPKG_STATUS) and os.path.getsize(DPKG_STATUS))
    return "apt-get" if is_used and shutil.which("apt-get", path=process.SYSTEM_PATH) else other


def installed(deadline: Deadline) -> set[str]:
    """By every name that a package can be asked for."""
    tool = manager()
    if tool is None:
        return set()
    if tool == "apt-get":
        listing = process.run(["dpkg-query", "--show", "--showformat=${db:Status-Status} ${Package}\\n"], deadline)
        return {line.split()[1] for line in listing.splitlines() if line.startswith("installed ")}
    forms = "".join(f"%{{NAME}}{rest}\\n" for rest in (".%{ARCH}", "-%{VERSION}", "-%{VERSION}-%{RELEASE}", RPM_BUILD))
    return set(
        process.run(["rpm", "--query", "--all", "--queryformat", forms + "[%{PROVIDENAME}\\n]"], deadline).split()
    )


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
    _install(wanted, deadline, lambda added, _foresee: announce(sorted(added)), starts_services=True)


def install_together(
    wanted: dict[str, list[str]], deadline: Deadline, announce: Callable[[str, list[str]], None]
) -> None:
    """The packages of several owners as one transaction, which need not start the services that come with them.

    `announce` hears of what each owner would have added, had they taken turns in this order.
    """
    names = list(dict.fromkeys(name for own in wanted.values() for name in own))

    def share_out(added: set[str], foresee: Foresee) -> None:
        so_far: list[str] = []
        for owner, own in wanted.items():
            if further := [name for name in own if name not in so_far]:
                so_far += further
                share = added if so_far == names else added & foresee(so_far)
                announce(owner, sorted(share))
                added = added - share

    _install(names, deadline, share_out, starts_services=False)


def _install(wanted: list[str], deadline: Deadline, announce: Announce, starts_services: bool) -> None:
    tool = manager()
    if tool is None:
        raise SlipwayError(f"{', '.join(wanted)} must be installed, but this host has neither apt-get nor dnf.")
    with offline_packages.unpacked() as folder:
        if tool == "apt-get":
            _apt_install(wanted, folder, deadline, announce, starts_services)
        else:
            _dnf_install(tool, wanted, folder, deadline, announce)


def remove(names: list[str], deadline: Deadline) -> str | None:
    """Remove packages, but none that another one needs or that the operator has adopted. Return why any are left."""
    present, holds = _instances(names, deadline) if names else {}, held()
    adopted = [each for each in present if each in holds or _is_configured(each, deadline)]
    notes = [f"{', '.join(adopted)}, which someone has put on hold or configured."] if adopted else []
    free = [each for each in present if each not in adopted]
    erase = ["dpkg", "--purge"] if manager() == "apt-get" else ["rpm", "--erase"]
    # rpm would remove none of them, and dpkg would mark those that must stay for removal.
    if free and _patiently([*erase, "--dry-run" if erase[0] == "dpkg" else "--test", *free], deadline).status:
        needed, users = _needed({each: present[each] for each in free}, deadline)
        notes += [f"{', '.join(needed)}, needed by {', '.join(users) or 'the system'}."] if needed else []
        free = [each for each in free if each not in needed]
    if free and (finished := _patiently([*erase, *free], deadline)).status:
        raise Unremovable(f"{erase[0]} cannot remove {', '.join(free)}: {' '.join(finished.output[-600:].split())}")
    return f"Some packages were left installed: {' '.join(notes)}" if notes else None


def _instances(names: list[str], deadline: Deadline) -> dict[str, str]:
    """Those that are installed, each as the tools can tell it from its namesakes -> its name."""
    if manager() == "apt-get":
        return {name: name for name in sorted(set(names) & _names(deadline))}
    listing = process.run(["rpm", "--query", "--all", "--queryformat", f"%{{NAME}} %{{NAME}}{RPM_BUILD}\\n"], deadline)
    return {
        build: name
        for name, build in sorted(re.findall(r"(?m)^(\S+) (\S+)$", listing))
        # A kernel's package is installed beside its other versions. Any other build would have been an upgrade.
        if name in names or (build in names and name.startswith("kernel"))
        if build.endswith((".noarch", f".{platform.machine()}", f".{platform.machine()}_v2"))
    }


def _needed(candidates: dict[str, str], deadline: Deadline) -> tuple[list[str], list[str]]:
    """Those whose removal would take others along, and those others. Only the solver knows every kind of dependency."""
    going: list[str] = []
    needed, users = [], set[str]()
    for each in candidates:
        affected = _affected_by_removing([*going, each], deadline)
        if affected is not None and affected <= set(candidates.values()):
            going.append(each)
        else:
            needed.append(each)
            users |= (affected or set()) - set(candidates.values())
    return needed, sorted(users)


def _affected_by_removing(doomed: list[str], deadline: Deadline) -> set[str] | None:
    """None if the solver refuses."""
    tool = str(manager())
    if tool == "apt-get":
        # Without sources, it cannot offer to install a substitute.
        alone = [word for name in ("SourceList", "SourceParts") for word in ("-o", f"Dir::Etc::{name}=-")]
        alone += ["-o", "Dir::Cache::pkgcache=", "-o", "Dir::Cache::srcpkgcache=", "-o", "APT::Get::AutomaticRemove=0"]
        finished = process.attempt(["apt-get", *alone, "--simulate", "remove", *doomed], deadline)
        return None if finished.status else set(re.findall(r"(?m)^(?:Remv|Purg) ([^\s:]+)", finished.output))
    command = [tool, "remove", "--disablerepo=*", "--setopt=clean_requirements_on_remove=False", *doomed]
    finished = _once_unlocked(lambda: dnf.rehearse(command, deadline), deadline)
    return None if finished.status else {item.name for item in dnf.items_in(finished.output)}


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


def _apt_install(
    wanted: list[str], offline: str, deadline: Deadline, announce: Announce, starts_services: bool
) -> None:
    apt = [*APT, *(offline_packages.apt_options(offline) if offline else [])]
    command = [*apt, "install", "--no-install-recommends", "--no-remove"]

    def rehearsed(more: tuple[str, ...]) -> process.Finished:
        def rehearse(names: list[str]) -> process.Finished:
            return process.attempt([*command, *names, *more, "--simulate"], deadline, APT_ENVIRONMENT)

        if (rehearsal := rehearse(wanted)).status:
            return rehearsal
        # What others install meanwhile is not ours.
        added = _new_in(rehearsal.output) - _names(deadline)
        announce(added, lambda names: _new_in(rehearse(names).output))
        # The scripts of a package that was there before must reach systemd, to restart its services.
        only_adds = set(re.findall(r"(?m)^(?:Inst|Conf) ([^\s:]+)", rehearsal.output)) <= added
        apart = systemd.OFFLINE if only_adds and not starts_services else {}
        return process.attempt([*command, *wanted, *more], deadline, {**APT_ENVIRONMENT, **apart})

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


def _new_in(rehearsal: str) -> set[str]:
    """An upgrade has its old version in brackets."""
    return set(re.findall(r"(?m)^Inst ([^\s:]+)\S* \(", rehearsal))


def _dnf_install(tool: str, wanted: list[str], offline: str, deadline: Deadline, announce: Announce) -> None:
    sources = dnf.only_from(offline, deadline) if offline else []
    command = [*dnf.installing(tool, wanted), *sources]
    named = {name_in(path, deadline) for path in wanted if path.startswith("/") and path.endswith(".rpm")}
    named |= {re.sub(r"-\d.*", "", name) for name in wanted if re.search(r"-\d", name)}

    def rehearsed() -> process.Finished:
        rehearsal = dnf.rehearse(command, deadline)
        if rehearsal.status:
            return rehearsal
        items = dnf.items_in(rehearsal.output)
        # The operator may go back to an earlier version of a package, but only by giving that version.
        lowered = [each.name for each in items if each.action == "Downgrading"]
        if lowered and not named.intersection(lowered):
            return process.Finished(1, f"It would downgrade {', '.join(lowered)}.")
        before = _names(deadline)

        def foresee(names: list[str]) -> set[str]:
            return _added_by(dnf.rehearse([*dnf.installing(tool, names), *sources], deadline).output, before)

        announce(_added_by(rehearsal.output, before), foresee)
        return dnf.carry_out(command, deadline)

    if (finished := _once_unlocked(rehearsed, deadline)).status:
        advice = BUNDLE_ADVICE if offline else ""
        raise SlipwayError(f"{tool} cannot install {', '.join(wanted)}:\n{finished.output[-2000:].strip()}{advice}")


def _added_by(rehearsal: str, before: set[str]) -> set[str]:
    new = [each for each in dnf.items_in(rehearsal) if each.action == "Installing"]
    beside = [each for each in new if each.name in before and each.name.startswith("kernel")]
    return ({each.name for each in new} - before) | {each.exactly.replace("-0:", "-") for each in beside}
