"""Another installer's inventory, as Ansible reads it for that installer."""

from __future__ import annotations

import codecs
import functools
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ansible.errors import AnsibleError
from ansible.parsing.vault import VaultLib, VaultSecret, is_encrypted

from ....module_utils.errors import SlipwayError
from ...ansible_compat.inventories import OtherInventory
from ...ansible_compat.messages import described, warnings_caught
from ...ansible_compat.templating import Templates
from ...ansible_compat.variable_sources import loaded_files
from ...settings.values import plain
from ..output import refusal
from .kubeasz import CONFIG, KUBEASZ
from .kubespray import KUBESPRAY
from .table import Tool

Password = tuple[str, VaultSecret]
SUFFIXES = ("", ".ini", ".yml", ".yaml", ".json", ".toml")
# What the tools, and people, keep beside an inventory.
NO_INVENTORIES = re.compile(rf"\..*|.*~|README.*|LICENSE|(Make|Vagrant|Docker)file|report\.json|{re.escape(CONFIG)}")
OF_ANSIBLE = frozenset({"inventory_file", "inventory_dir"})
HINT = "Name the file that you give to `-i`, or its folder."


@dataclass
class Source:
    path: Path
    tool: Tool
    templates: Templates
    groups: dict[str, list[str]]
    # Host -> its variables as written.
    hosts: dict[str, dict[str, Any]] = field(repr=False)
    # Host -> those that are set on itself, not on its groups.
    personal: dict[str, set[str]]
    # Every variable that is set, even if on no host.
    names: set[str]
    # Those of them that an encrypted file sets, and the password of that file. `sealed` is that of the inventory.
    vaulted: dict[str, Password] = field(repr=False)
    sealed: Password | None = field(repr=False)
    advice: list[str]


def load(path: Path, passwords: list[Password], extra: Mapping[str, Any], run_files: Mapping[str, Any]) -> Source:
    """`extra` are the run's extra variables, and `run_files` the files that the run has read them from."""
    files = _files(path)
    other = OtherInventory([str(file) for file in files], passwords, _recoded)
    try:
        with warnings_caught():
            return _load(path, files, other, passwords, extra, run_files)
    except AnsibleError as error:
        locked = [file for file in _variable_files(files[0].parent) if _is_locked(file, passwords)]
        raise refusal(path, [*map(_needs_password, locked)] or [_cause(described(error))]) from None


def _load(
    path: Path,
    files: list[Path],
    other: OtherInventory,
    passwords: list[Password],
    extra: Mapping[str, Any],
    run_files: Mapping[str, Any],
) -> Source:
    advice = _parse(path, files, other, passwords)
    inventory, config = other.inventory, files[0].with_name(CONFIG)
    tool = _tool(other, config)
    for group, parts in tool.made_groups.items():
        for host in [host for part in parts if part in inventory.groups for host in inventory.groups[part].get_hosts()]:
            inventory.add_host(host.name, inventory.add_group(group))
    other.settle()
    if tool is KUBEASZ and config.is_file():
        if not isinstance(content := other.load(str(config)) or {}, Mapping):
            raise refusal(path, [f"{config} is no map of variables."])
        extra = {**content, **extra}
    elif config.is_file() and path.is_dir():
        advice.append(f"{CONFIG} is not read, since this is no inventory of kubeasz.")
    elif tool is KUBEASZ:
        advice.append(f"There is no {CONFIG} beside the inventory, so only the inventory's own variables count.")
    shared = set(extra).union(*(other.set_on(group) for group in inventory.groups.values()))
    names, hosts, personal = set(shared), {}, {}
    plain_name = functools.cache(lambda name: plain(str(name)))
    for host in inventory.get_hosts():
        names |= (own := other.set_on(host))
        personal[plain(host.name)] = own - OF_ANSIBLE
        # Without the facts that Ansible may have in its cache.
        known = {*shared, *own, "inventory_hostname", "inventory_hostname_short", "group_names"}
        given = {**other.variables_on(host), **extra}
        hosts[plain(host.name)] = {plain_name(name): value for name, value in given.items() if name in known}
    read = {**run_files, **loaded_files(other.loader)}
    opened = {file: password for file in read if (password := _password(Path(file), passwords))}
    return Source(
        path,
        tool,
        Templates(other.loader, {}),
        {plain(group): plain(members) for group, members in inventory.get_groups_dict().items()},
        hosts,
        personal,
        set(map(plain_name, names)) - OF_ANSIBLE,
        {name: password for file, password in opened.items() if isinstance(read[file], Mapping) for name in read[file]},
        next(filter(None, (_password(file, passwords) for file in files)), None),
        [*advice, *_unread(files[0].parent, {*inventory.groups, *hosts})],
    )


def _tool(other: OtherInventory, config: Path) -> Tool:
    """Their older releases have the same groups."""
    groups = other.inventory.groups
    is_marked = any(KUBEASZ.marks & other.set_on(each) for each in (*groups.values(), *other.inventory.get_hosts()))
    is_kubeasz = is_marked or ("kube_master" in groups and config.is_file())
    return KUBEASZ if is_kubeasz and "kube_control_plane" not in groups else KUBESPRAY


def _files(path: Path) -> list[Path]:
    """Before 2.19, Ansible would leave out a folder's INI files."""
    if path.is_file():
        is_config = path.name == CONFIG and path.with_name("hosts").is_file()
        return [path.with_name("hosts") if is_config else path]
    if not path.is_dir():
        raise SlipwayError(f"{path} is neither a file nor a folder. {HINT}")
    found = (each for each in sorted(path.iterdir()) if each.is_file() and not NO_INVENTORIES.fullmatch(each.name))
    if not (files := [each for each in found if each.suffix in SUFFIXES]):
        raise SlipwayError(f"{path} has no inventory in it. {HINT}")
    return files


def _parse(path: Path, files: list[Path], other: OtherInventory, passwords: list[Password]) -> list[str]:
    advice, problems = [], []
    for file in files:
        is_parsed, warnings = other.parse(str(file))
        if is_parsed:
            told = (_cause(each) for each in warnings if "Invalid characters" not in each)
            advice += [f"Ansible warns of {file.name}: {each}" for each in told]
        elif _is_locked(file, passwords):
            problems.append(_needs_password(file))
        else:
            plugin = (
                "yaml" if file.suffix in (".yml", ".yaml", ".json") else "toml" if file.suffix == ".toml" else "ini"
            )
            own = [each for each in warnings if re.search(rf"with '?{plugin}'? plugin", each)] or warnings or [""]
            problems.append(f"Ansible cannot read {file} as an inventory. {_cause(own[0])}")
    if problems:
        raise refusal(path, [*problems, *[HINT] * (len(files) > 1)])
    if len(files) > 1:
        advice.append(f"{', '.join(file.name for file in files)} were read as one inventory. {HINT}")
    return advice


def _cause(message: str) -> str:
    """Without what Ansible quotes from the file, which may be a password."""
    place = re.search(r"'([^'\n]+)': line (\d+), column \d+", message)
    told = re.sub(r"(?s)^.*? plugin[.:] *|We were unable to read either.*?YAML\.\s*", "", message.strip())
    told = re.sub(r"(?s)(definition|got:|entry:?) .*", r"\1 ...", told.partition("\n")[0])
    return (f"{place[1]}:{place[2]}: " if place else "") + told.strip().rstrip(".") + "."


def _recoded(content: bytes) -> bytes:
    """Ansible takes a byte order mark for a part of the first line."""
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return content.decode("utf-16", "replace").encode()
    return content.removeprefix(codecs.BOM_UTF8)


def _vault(file: Path) -> bytes | None:
    content = _recoded(file.read_bytes()) if file.is_file() else b""
    return content if is_encrypted(content) else None


def _password(file: Path, passwords: list[Password]) -> Password | None:
    """The one that opens it, if it is encrypted."""
    if passwords and (content := _vault(file)):
        try:
            _text, name, secret = VaultLib(passwords).decrypt_and_get_vault_id(content)
        except AnsibleError:
            return None
        return name, secret
    return None


def _is_locked(file: Path, passwords: list[Password]) -> bool:
    return bool(_vault(file)) and not _password(file, passwords)


def _needs_password(file: Path) -> str:
    return f"{file} is encrypted. Give its password with --ask-vault-pass or --vault-password-file."


def _variable_files(folder: Path) -> Iterator[Path]:
    yield folder / CONFIG
    for kind in ("group_vars", "host_vars"):
        yield from sorted(Path(parent, name) for parent, _folders, names in os.walk(folder / kind) for name in names)


def _unread(folder: Path, known: set[str]) -> Iterator[str]:
    entries = [each for kind in ("group_vars", "host_vars") for each in sorted((folder / kind).glob("[!.]*"))]
    unread = [each for each in entries if re.sub(r"\.(ya?ml|json)$", "", each.name) not in known]
    if unread:
        names = ", ".join(f"{each.parent.name}/{each.name}" for each in unread)
        yield f"These belong to no group or host of the inventory, so Ansible does not read them: {names}."
