"""Installing the operator's software, and collecting packages for a bundle."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Iterator
from typing import Any

from ..components import software
from ..deadline import Deadline
from ..entry import Call
from ..errors import SlipwayError
from ..host.reconcile import ledger, named_files, staging
from ..host.reconcile.reconciler import HIDDEN, may_hold_secret
from ..host.reconcile.resources import Component
from ..host.system import dnf, files, kernel_modules, offline_packages, packages, process
from ..host.system.lock import host_lock
from .backups.handover import hand_over
from .component import reconcile, spec_of

SYSTEM_FOLDERS = ("/usr/bin", "/usr/sbin", "/usr/lib/cni", "/usr/libexec/cni")
# Settings and upgrade checks depend on the versions of these.
VERSIONED = ("containerd", "etcd", "kube-apiserver", "kubelet")


def manage(call: Call) -> dict[str, Any]:
    spec = spec_of(software.Spec, call.params)
    names = software.names(spec)

    def build() -> list[Component]:
        if not call.check_mode:
            listed = {named_files.SOFTWARE: spec.files, named_files.FILES: spec.placed}
            named_files.hand_over({name: paths for name, paths in listed.items() if name in names}, spec.held)
        return software.components(spec)

    diffs = list(_diffs(spec.placed))
    result = reconcile(call, names, build)
    result["diff"] += diffs
    if call.params["supplies"] and not call.check_mode:
        with host_lock(call.deadline):
            entry = ledger.load("software")
            programs = [path for path in (entry.files if entry else ()) if os.access(path, os.X_OK)]
            for path, version in call.params["supplies"].items():
                _stage(path, version, programs, call.deadline)
        result["changed"] = True
    return result


def _diffs(placed: dict[str, Any]) -> Iterator[dict[str, str]]:
    """What was there is shown only if every user of the host could read it."""
    for path, file in placed.items():
        if file["shown"] is not None and (before := files.read_text(path)) != file["shown"].replace("\r\n", "\n"):
            is_hidden = before and (may_hold_secret(before) or not os.stat(path).st_mode & 0o004)
            headers = {"before_header": path, "after_header": path}
            yield {**headers, "before": HIDDEN if is_hidden else before, "after": file["shown"]}


def _stage(path: str, version: str, own_programs: list[str], deadline: Deadline) -> None:
    """A copy goes the way of any other program, so that it changes behind its component's gate."""
    name = os.path.basename(path)
    places = [
        *(each for each in own_programs if os.path.basename(each) == name),
        *(f"{d}/{name}" for d in SYSTEM_FOLDERS),
    ]
    source = next(filter(os.path.isfile, places), None)
    if source is None:
        raise SlipwayError(
            f"slipway_packaged expects {name} from slipway_software, but it is not at {', '.join(places)}."
        )
    if name in VERSIONED:
        found = re.search(r"\d+\.\d+\.\d+", process.run([source, "--version"], deadline))
        if found is None or found.group() != version:
            project = "kubernetes" if name.startswith("kube") else name
            raise SlipwayError(
                f"{source} is version {found and found.group()}, not {version}. Set slipway_{project}_version to match."
            )
    with staging.arriving() as draft:
        shutil.copyfile(source, draft)
        staging.accept(draft, path, files.file_digest(draft))


def collect(call: Call) -> dict[str, Any]:
    """The `optional` packages are those that not every site needs, and not every repository of RPMs has."""
    if call.check_mode:
        return {"changed": False}
    tool, target, optional = packages.manager() or "dnf", call.params["handover"], call.params["optional"]
    absent = []
    if tool in dnf.PROGRAMS:
        optional = [*optional, *kernel_modules.for_bundle(call.params["kernels"])]
        absent = [name for name in optional if not dnf.offers(tool, name, call.deadline)]
    names = [*call.params["packages"], *(name for name in optional if name not in absent)]
    offline_packages.collect(tool, names, f"{target}.new", call.deadline)
    hand_over(f"{target}.new", target)
    warnings = [f"The bundle lacks {name}, which none of this host's repositories has." for name in absent]
    return {"changed": False, "warnings": warnings}
