"""From a program's flags to those that Slipway must be given, and the files that go with them."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Mapping
from typing import Any

from .....module_utils import flags, layout
from .....module_utils.components import control_plane, worker
from .....module_utils.host.adoption.reading import KUBECONFIGS
from ....pki import authority
from ....settings.files import NOT_FOR_FILES
from ....settings.inventory import listing
from ....settings.roles import CONTROL_PLANE, ETCD, WORKER
from ...model import identities
from ...specs.named_files import HOMES, VARIABLES
from . import boilerplate
from .draft import TITLES, Copy, Draft, Json

# For the operator's files that cannot stay where they are.
ELSEWHERE = f"{layout.CONFIG_DIR}/adopted"
# Slipway writes something else there.
TAKEN = (control_plane.AUDIT_POLICY, worker.OWN_RESOLVER, worker.PROXY_CONFIG)
_LEAVES = (
    *(leaf.name for leaf in identities.CLIENTS),
    "apiserver",
    "apiserver-etcd-client",
    "etcd/server",
    "etcd/peer",
)
# Slipway writes the like there.
RENEWED = frozenset(
    {
        *authority.paths(True),
        *KUBECONFIGS,
        *(path(name) for name in _LEAVES for path in (layout.certificate, layout.key)),
    }
)
# The system, or another program, keeps these up to date.
OF_OTHERS = (
    *("/usr/", "/run/", "/var/run/", "/etc/ssl/certs/ca-", "/etc/pki/ca-trust/", "/etc/pki/tls/certs/ca-bundle"),
    *("/etc/letsencrypt/", "/etc/resolv.conf", f"{layout.KUBELET_DIR}/pki/", *NOT_FOR_FILES),
)
# What slipway_files takes.
LARGEST = 1 << 20
ROLES = {"etcd": {ETCD}, "kubelet": {CONTROL_PLANE, WORKER}, "kube-proxy": {CONTROL_PLANE, WORKER}}


def running_flags(draft: Draft, host: str, program: str) -> dict[str, Any]:
    """Each with the value that the program ends up with. Only one that must be repeated is a list."""
    found: dict[str, Any] = {}
    for name, values in draft.readings[host]["programs"][program]["flags"].items():
        if name in flags.PROGRAMS[program].repeatable and len(values) > 1:
            found[name] = list(values)
        else:
            found[name] = ",".join(values) if name in boilerplate.LISTS else values[-1]
    return found


def is_same(one: Any, other: Any) -> bool:
    first, second = flags.spelled(one), flags.spelled(other)
    return first == second or (first.lower() == second.lower() and first.lower() in ("true", "false"))


def differences(draft: Draft, host: str, program: str, ours: Mapping[str, Any]) -> dict[str, Any]:
    """The flags that would otherwise be lost or get another value. `ours` are those that Slipway gives."""
    own = draft.readings[host]["programs"][program]
    replaced, usual = boilerplate.REPLACED[program], boilerplate.USUAL[program]
    for name in set(own["withheld"]) - set(replaced):
        draft.cannot_carry(host, program, name, "its value may be secret and is not read")
    found = {}
    for name, value in running_flags(draft, host, program).items():
        same = [*usual.get(name, ()), *([ours[name]] if name in ours else [])]
        if name in replaced or any(is_same(value, each) for each in same):
            continue
        if name in own["only_inside"]:
            draft.cannot_carry(host, program, name, f"{own['only_inside'][name]} is only inside its container")
        elif not is_key(draft, host, own["files"], value, boilerplate.KEYS.get(name, "")):
            found[name] = value
    return found


def is_key(draft: Draft, host: str, files: Mapping[str, Json], path: Any, ours: str) -> bool:
    """Whether the file holds what Slipway will have at the path `ours`."""
    entry = draft.readings[host]["keys"].get(ours)
    return bool(entry) and isinstance(path, str) and files.get(path, {}).get("digest") == entry["digest"]


def carry(draft: Draft, host: str, program: str, found: Mapping[str, Any]) -> None:
    own = draft.readings[host]["programs"][program]
    for each in own["misplaced"]:
        if each["flag"] in found or each["flag"] == "encryption-provider-config":
            _misplaced(draft, host, program, each)
    draft.named.setdefault(host, {}).update(dict.fromkeys(own["places"]))
    given = {name: _with_files(draft, host, program, name, value) for name, value in sorted(found.items())}
    draft.want(host, VARIABLES[program], {name: typed(value) for name, value in given.items()})
    passed_over = {*given, *flags.PROGRAMS[program].files, *flags.PROGRAMS[program].additive}
    draft.unsaid[host, VARIABLES[program]] = {
        name: value
        for name, value in running_flags(draft, host, program).items()
        if name not in passed_over and (host, program, name) not in draft.left_open
    }
    if kept := [f"--{name}" for name, value in given.items() if value is not None]:
        draft.keep(host, f"{TITLES[program]} keeps {listing(kept, 20)}.")


def typed(value: Any) -> Any:
    """As people would write it."""
    if isinstance(value, str) and value.lower() in ("true", "false"):
        return value.lower() == "true"
    return int(value) if isinstance(value, str) and re.fullmatch(r"0|-?[1-9][0-9]{0,17}", value) else value


def _misplaced(draft: Draft, host: str, program: str, found: Json) -> None:
    named, source = found["names"], found["source"]
    way = f"Run `ln -s {source} {named}`, with the folder made first" if source else "Mount it from the same path"
    draft.refuse(
        host,
        f"{found['file']}, which {TITLES[program]} reads, names a file that is at {named} only inside the container. "
        f"{way}; or change the name in the file.",
    )


def _with_files(draft: Draft, host: str, program: str, flag: str, value: Any) -> Any:
    if isinstance(value, list):
        return [_with_files(draft, host, program, flag, each) for each in value]
    files = draft.readings[host]["programs"][program]["files"]
    if value is None or flag not in flags.PROGRAMS[program].files:
        return value
    return flags.with_paths(
        flag, value, lambda path: deliver(draft, host, program, files, path) if path in files else path
    )


def deliver(draft: Draft, host: str, program: str, files: Mapping[str, Json], path: str, by: str = "") -> str:
    """Has the file copied, with those that it names, and returns where the program will find it.

    `by` is the file that names it, and so keeps it from being moved.
    """
    about, dest = files[path], draft.plain_path(host, path)
    if dest in RENEWED:
        if by and dest != path:
            draft.keep(host, f"{by} names {path}, which a new host will have at {dest}. Change that before one joins.")
        return dest
    dest = path if by else dest
    is_hidden = program not in ("kubelet", "kube-proxy") and dest.startswith(HOMES)
    if is_hidden or dest in TAKEN or dest.startswith(("/tmp/", "/var/tmp/")):
        if by or any(not name.startswith("/") for name in about.get("names", ())):
            draft.refuse(
                host,
                f"{path} cannot stay where it is, nor be moved, since {by or 'it'} names a file by its place. Move "
                f"these files to a folder of their own in {layout.CONFIG_DIR}.",
            )
            return dest
        dest = ELSEWHERE + dest.removeprefix(layout.CONFIG_DIR)
        draft.replace(host, f"{TITLES[program]} reads {path} from a copy, {dest}.")
    draft.named.setdefault(host, {})[dest] = about
    if dest.startswith(OF_OTHERS) or about["size"] > LARGEST:
        draft.keep(host, f"{dest} stays, but Slipway does not deliver it. Put it on a new host yourself.")
    else:
        owner, roles = "" if about["owner"] == "0:0" else about["owner"], ROLES.get(program, {CONTROL_PLANE})
        copy = Copy(host, path, about["digest"], dest, about["mode"], owner, frozenset(roles))
        if copy in draft.copies:
            return dest
        draft.copies.append(copy)
        draft.keep(host, f"{dest} is in slipway_files from now on, so change it on the controller.")
    for name in about.get("names", ()):
        if (named := posixpath.normpath(posixpath.join(posixpath.dirname(path), name))) in files and named not in (
            path,
            by,
        ):
            deliver(draft, host, program, files, named, path)
    return dest
