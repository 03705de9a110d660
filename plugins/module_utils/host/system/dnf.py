"""The command lines and the output of dnf 4 and dnf5."""

from __future__ import annotations

import glob
import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from ...deadline import Deadline
from ...errors import DeadlineExceeded
from . import files, process, rpm_repository

PROGRAMS = ("dnf", "dnf5")
CONFIG = "/etc/dnf/dnf.conf"
OF_THE_SYSTEM = ("/etc/os-release", "/etc/dnf/vars/*", "/etc/yum/vars/*", "/etc/dnf/modules.d/*")
ASKING_SECONDS = 60
# A host with no network should soon give up on its repositories.
BRIEFLY = ("--setopt=timeout=10", "--setopt=*.timeout=10", "--setopt=retries=1")


@dataclass(frozen=True)
class Item:
    """A row of the table that dnf shows before it asks."""

    action: str  # the first word of its heading, such as Installing
    name: str
    architecture: str
    version: str

    @property
    def exactly(self) -> str:
        return f"{self.name}-{self.version}.{self.architecture}"


def program() -> str | None:
    return next((name for name in PROGRAMS if shutil.which(name, path=process.SYSTEM_PATH)), None)


def is_dnf5(tool: str) -> bool:
    """Fedora calls it dnf."""
    return os.path.realpath(shutil.which(tool, path=process.SYSTEM_PATH) or tool).endswith("dnf5")


def installing(tool: str, wanted: list[str]) -> list[str]:
    """Whatever the host's settings, all that is wanted and nothing that is only recommended."""
    strictness = ("skip_unavailable=False", "skip_broken=False") if is_dnf5(tool) else ("strict=True",)
    settings = [f"--setopt={each}" for each in ("install_weak_deps=False", *strictness)]
    # On Fedora, both backends provide the name iptables.
    backend = ["--exclude=iptables-legacy"] if "iptables" in wanted and "iptables-legacy" not in wanted else []
    return [tool, "install", *settings, *backend, *wanted]


def rehearse(command: list[str], deadline: Deadline) -> process.Finished:
    """Its status is 0 if the command can be done. dnf's own is 1 whenever it was told no."""
    finished = process.attempt([*command, "--assumeno"], deadline)
    if re.search(r"(?i)signature verification|signing key not found", finished.output):
        # It was also told no when it asked for the key to a repository's index. That key goes only into its cache.
        options = [word for word in command if word.startswith("--setopt=")]
        process.attempt([command[0], "makecache", "--assumeyes", *options], deadline)
        finished = process.attempt([*command, "--assumeno"], deadline)
    is_declined = "Operation aborted" in finished.output and items_in(finished.output)
    return process.Finished(0, finished.output) if is_declined else finished


def obstacle_to(package: str, deadline: Deadline) -> str:
    """Why the host's repositories cannot install it. Nothing if they can."""
    command = [*installing(str(program()), [package]), *BRIEFLY]
    try:
        rehearsal = rehearse(command, Deadline(min(deadline.own_limit(ASKING_SECONDS), deadline.remaining() / 2)))
    except DeadlineExceeded:
        return "its repositories did not answer in time, which `dnf makecache` may cure"
    said = [line for line in rehearsal.output.splitlines() if re.search("No match|Error|Failed|nothing provides", line)]
    # dnf5 begins with a heading.
    said = [line for line in said if not line.endswith(":")]
    return f"dnf says: {(said or ['it cannot be installed'])[0].strip(' -')[:300]}" if rehearsal.status else ""


def carry_out(command: list[str], deadline: Deadline) -> process.Finished:
    """When rpm's own lock is in its way, dnf5 does not say so."""
    locked = process.Finished(1, "rpm's database is locked by another process.")
    if _is_rpm_locked(deadline):
        return locked
    finished = process.attempt([*command, "--assumeyes"], deadline)
    return locked if finished.status and _is_rpm_locked(deadline) else finished


def _is_rpm_locked(deadline: Deadline) -> bool:
    try:
        with open(process.run(["rpm", "--eval", "%{?_rpmlock_path}"], deadline).strip(), "rb") as lock:
            os.lockf(lock.fileno(), os.F_TEST, 0)
    except FileNotFoundError:
        return False
    except (BlockingIOError, PermissionError):
        return True
    return False


def items_in(output: str) -> list[Item]:
    # A row that is too long goes on in the next line, further to the right.
    sections = re.findall(r"(?m)^(Installing|Upgrading|Downgrading|Removing)[a-z/ ]*:\n((?: .*\n)+)", output)
    return [Item(action, *row) for action, rows in sections for row in re.findall(r"(?m)^ (\S+)\s+(\S+)\s+(\S+)", rows)]


def only_from(folder: str, deadline: Deadline) -> list[str]:
    """Options that make a folder of RPMs the only source, without touching the host's own repositories or cache."""
    rpm_repository.index(folder, deadline)
    # Signatures were checked as the folder was filled. A host that also checks those of local files does so again.
    checks = re.search(r"(?mi)^localpkg_gpgcheck\s*=\s*(1|true|yes|on)\b", files.read_text(CONFIG)) is not None
    Path(folder, "bundle.repo").write_text(
        f"[slipway-bundle]\nname=Slipway's bundle\nbaseurl=file://{folder}\ngpgcheck={int(checks)}\n"
        "repo_gpgcheck=0\nskip_if_unavailable=0\nmodule_hotfixes=1\n"
    )
    caches = [f"--setopt={name}={folder}/cache" for name in ("cachedir", "system_cachedir")]
    return [f"--setopt=reposdir={folder}", *caches]


def download(tool: str, wanted: list[str], folder: str, root: str, deadline: Deadline) -> None:
    """As for an empty system in `root`, which also takes the keys that the signatures are checked with."""
    # dnf would look in `root` for the variables in the repositories' addresses, and for which modules fit.
    for path in (path for pattern in OF_THE_SYSTEM for path in glob.glob(pattern) if os.path.isfile(path)):
        files.write(root + path, files.read_text(path), 0o644)
    if is_dnf5(tool):
        # With --downloadonly it would check no signature.
        options = ["--use-host-config", *(f"--setopt={each}" for each in ("tsflags=test", "keepcache=True"))]
        options.append(f"--setopt=destdir={folder}")
    else:
        options = ["--releasever=/", "--downloadonly", f"--destdir={folder}"]
    process.run([*installing(tool, wanted), "--assumeyes", f"--installroot={root}", *options], deadline)


def offers(tool: str, name: str, deadline: Deadline) -> bool:
    """Whether a repository has it, installed or not."""
    query = [tool, "repoquery", "--quiet", "--assumeyes", "--queryformat=%{name} %{name}-%{evr}.%{arch}\n", name]
    return name in process.run(query, deadline).split()
