"""An imported inventory as files, and the notes that go with it."""

from __future__ import annotations

import math
import os
import re
import stat
import tempfile
import textwrap
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml
from ansible.errors import AnsibleError
from ansible.parsing.vault import VaultLib, VaultSecret

from ...module_utils.errors import SlipwayError
from ..settings.roles import GROUPS

INVENTORY = "hosts.yml"
LOGIN = "group_vars/all/login.yml"
# Ansible reads none of these once the folder group_vars/all exists.
HIDDEN_BY_FOLDER = ("group_vars/all.yml", "group_vars/all.yaml", "group_vars/all.json")
# Ansible takes these for a group, or for the controller.
TAKEN_NAMES = frozenset({"all", "ungrouped", "localhost", *GROUPS})
MOST_PROBLEMS = 50


@dataclass(frozen=True)
class File:
    text: str = field(repr=False)
    private: bool = False
    # The vault id and the password that it is encrypted with on the disk.
    vault: tuple[str, VaultSecret] | None = field(default=None, repr=False)

    def stored(self) -> bytes:
        if self.vault is None:
            return self.text.encode()
        return bytes(VaultLib().encrypt(self.text, self.vault[1], self.vault[0]))

    def is_in(self, stored: bytes) -> bool:
        try:
            return (VaultLib([self.vault]).decrypt(stored) if self.vault else stored) == self.text.encode()
        except AnsibleError:
            return False


@dataclass(frozen=True)
class Verbatim:
    """A template, or else the ciphertext of a `!vault` value, for Ansible to work out in each run."""

    text: str
    is_vaulted: bool = False


def inventory_name(name: str) -> str:
    """No node name has an underscore, so this is no other host's."""
    return f"{name}_host" if name in TAKEN_NAMES else name


def refusal(source: Path, problems: Iterable[str]) -> SlipwayError:
    each = list(dict.fromkeys(problems))
    more = [f"And {len(each) - MOST_PROBLEMS} more."] if len(each) > MOST_PROBLEMS else []
    return SlipwayError("\n- ".join([f"{source} cannot be imported:", *each[:MOST_PROBLEMS], *more]))


def notes(parts: Mapping[str, list[str]]) -> list[str]:
    return [line for title, own in parts.items() if own for line in (title, *(f"- {note}" for note in own))]


def document(content: Any, comments: Iterable[str]) -> str:
    wrapped = (textwrap.wrap(each, 116, subsequent_indent="  ", break_on_hyphens=False) for each in comments)
    # YAML refuses a control character even in a comment.
    lines = (line if line.isprintable() else ascii(line) for each in wrapped for line in each)
    body = yaml.dump(content, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=math.inf)
    return "---\n" + "".join(f"# {line}\n" for line in lines) + body


def has_login(text: str) -> bool:
    return bool(re.search(r"://[^/\s]*@", text))


def write(files: dict[str, File], folder: Path, check_mode: bool) -> list[str]:
    """The names of those that were due. It replaces nothing: the operator may have edited an earlier import."""
    present = [name for name in dict.fromkeys((INVENTORY, LOGIN, *files)) if os.path.lexists(folder / name)]
    in_the_way = [name for name in present if name not in files or not _holds(folder / name, files[name])]
    if files.keys() - {INVENTORY}:
        in_the_way += [name for name in HIDDEN_BY_FOLDER if (folder / name).exists()]
    if in_the_way:
        raise SlipwayError(
            f"{folder} has {' and '.join(in_the_way)}, with other content than this import's. "
            "Move that away, or choose another slipway_output_dir."
        )
    due = [name for name, file in files.items() if name not in present or (file.private and _is_open(folder / name))]
    if not check_mode:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        for name in due:
            _put(folder / name, files[name])
    return due


def _holds(path: Path, file: File) -> bool:
    return path.is_file() and file.is_in(path.read_bytes())


def _is_open(path: Path) -> bool:
    return bool(stat.S_IMODE(path.stat().st_mode) & 0o077)


def _put(path: Path, file: File) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    try:
        with open(descriptor, "wb") as stream:
            stream.write(file.stored())
        os.chmod(draft, 0o600 if file.private else 0o644)
        os.replace(draft, path)
    finally:
        Path(draft).unlink(missing_ok=True)


class _Dumper(yaml.SafeDumper):
    """Writes as people do: indented lists, short ones on a line, bare host names and no anchors."""

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)

    def ignore_aliases(self, data: Any) -> bool:
        return True

    def text(self, value: str) -> yaml.Node:
        if re.search(r"\{[{%#]|^#jinja2:", value):
            return self.represent_scalar("!unsafe", value, style='"')
        if "\n" in value:
            return self.represent_scalar("tag:yaml.org,2002:str", value, style="|")
        return self.represent_str(value)

    def verbatim(self, value: Verbatim) -> yaml.Node:
        if value.is_vaulted:
            return self.represent_scalar("!vault", value.text, style="|")
        return self.represent_scalar("tag:yaml.org,2002:str", value.text, style='"')

    def sequence(self, value: list[Any]) -> yaml.Node:
        short = all(isinstance(item, str) for item in value) and len(", ".join(value)) < 80
        return self.represent_sequence("tag:yaml.org,2002:seq", value, flow_style=short)

    def nothing(self, _value: None) -> yaml.Node:
        return self.represent_scalar("tag:yaml.org,2002:null", "")


_Dumper.add_representer(str, _Dumper.text)
_Dumper.add_representer(list, _Dumper.sequence)
_Dumper.add_representer(type(None), _Dumper.nothing)
_Dumper.add_multi_representer(Verbatim, _Dumper.verbatim)
