"""The distribution's packages in one archive: collected on a host that has a network, used on one that has none."""

from __future__ import annotations

import contextlib
import glob
import os
import re
import shutil
import tarfile
import tempfile
from collections.abc import Iterator
from pathlib import Path

from ...deadline import Deadline
from ...errors import SlipwayError
from . import dnf, files, process

ARCHIVE = f"{files.STATE_DIR}/packages.tar"
AS_ROOT = ["-o", "APT::Sandbox::User=root"]


@contextlib.contextmanager
def unpacked() -> Iterator[str]:
    """A folder with the archive's files, or nothing on a host that has none."""
    if not os.path.exists(ARCHIVE):
        yield ""
        return
    with tempfile.TemporaryDirectory(dir=files.STATE_DIR) as folder, tarfile.open(ARCHIVE) as archive:
        for member in archive:
            if member.isfile() and (content := archive.extractfile(member)):
                with open(os.path.join(folder, os.path.basename(member.name)), "wb") as copy:
                    shutil.copyfileobj(content, copy)
        yield folder


def apt_options(folder: str) -> list[str]:
    """Make the folder apt's only source, without touching the host's own lists."""
    os.makedirs(f"{folder}/lists/partial")
    Path(folder, "sources.list").write_text(f"deb [trusted=yes] file:{folder} ./\n")
    settings = {"Etc::SourceList": f"{folder}/sources.list", "Etc::SourceParts": "-", "State::Lists": f"{folder}/lists"}
    settings.update({"Cache::pkgcache": "", "Cache::srcpkgcache": ""})
    return [*AS_ROOT, *(word for name, value in settings.items() for word in ("-o", f"Dir::{name}={value}"))]


def collect(tool: str, names: list[str], target: str, deadline: Deadline) -> None:
    """With all that they depend on, whether or not this host has that already."""
    with tempfile.TemporaryDirectory(dir=os.path.dirname(target)) as folder:
        if tool == "apt-get":
            _collect_debs(names, folder, deadline)
        else:
            _collect_rpms(tool, names, folder, deadline)
        with tarfile.open(target, "w") as archive:
            for name in sorted(os.listdir(folder)):
                archive.add(os.path.join(folder, name), name)


def _collect_debs(names: list[str], folder: str, deadline: Deadline) -> None:
    with tempfile.TemporaryDirectory(dir=os.path.dirname(folder)) as state:
        os.makedirs(f"{state}/lists/partial")
        own = [
            "-o",
            f"Dir::State::Lists={state}/lists",
            "-o",
            "Dir::Cache::pkgcache=",
            "-o",
            "Dir::Cache::srcpkgcache=",
        ]
        process.run(["apt-get", *AS_ROOT, *own, "update"], deadline)
        offered = set(
            process.run(["apt-cache", *own, "-o", "Dir::State::status=/dev/null", "pkgnames"], deadline).split()
        )
        # apt is told that only those packages are installed which no source offers.
        stanzas = files.read_text("/var/lib/dpkg/status").strip().split("\n\n")
        Path(state, "status").write_text("".join(f"{each}\n\n" for each in stanzas if each.split()[1] not in offered))
        apt = ["apt-get", *AS_ROOT, *own, "-o", f"Dir::State::status={state}/status"]
        rehearsal = process.run([*apt, "install", "--simulate", "--no-install-recommends", *names], deadline)
        closure = [f"{name}={version}" for name, version in re.findall(r"^Inst (\S+) \((\S+)", rehearsal, re.MULTILINE)]
        if closure:
            process.run(["env", "--chdir", folder, *apt, "download", *closure], deadline)
    index = []
    for found in sorted(glob.glob(f"{folder}/*.deb")):
        # apt writes an epoch's colon as %3a, which a file: URL would decode again.
        path = shutil.move(found, found.replace("%3a", "_"))
        control = process.run(["dpkg-deb", "--field", path], deadline).rstrip()
        place = (
            f"Filename: ./{os.path.basename(path)}\nSize: {os.path.getsize(path)}\nSHA256: {files.file_digest(path)}"
        )
        index.append(f"{control}\n{place}\n\n")
    Path(folder, "Packages").write_text("".join(index))


def _collect_rpms(tool: str, names: list[str], folder: str, deadline: Deadline) -> None:
    rehearsal = dnf.rehearse(dnf.installing(tool, names), deadline)
    if rehearsal.status:
        raise SlipwayError(f"{tool} cannot collect {', '.join(names)}:\n{rehearsal.output[-2000:]}")
    # An empty system would not need what a condition asks for, or what must be upgraded along with a library.
    here = [item.exactly for item in dnf.items_in(rehearsal.output) if item.action in ("Installing", "Upgrading")]
    with tempfile.TemporaryDirectory(dir=os.path.dirname(folder)) as root:
        dnf.download(tool, [*names, *here], folder, root, deadline)
