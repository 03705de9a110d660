"""The imported inventory as files."""

from __future__ import annotations

import math
import os
import re
import stat
import tempfile
import textwrap
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from ....module_utils.errors import SlipwayError
from .translation import Imported

INVENTORY = "hosts.yml"
LOGIN = "group_vars/all/login.yml"
# Ansible reads none of these once the folder group_vars/all exists.
HIDDEN_BY_LOGIN = ("group_vars/all.yml", "group_vars/all.yaml", "group_vars/all.json")


@dataclass(frozen=True)
class File:
    text: str = field(repr=False)
    private: bool = False


def render(imported: Imported) -> dict[str, File]:
    groups = {role: {"hosts": dict.fromkeys(names)} for role, names in imported.groups.items()}
    content = {"all": {"vars": imported.variables, "hosts": imported.hosts, "children": groups}}
    lines = [line for note in notes(imported) for line in textwrap.wrap(note, 116, subsequent_indent="  ")]
    header = "".join(f"# {line}\n" for line in ["Imported from an eggo deploy file.", *lines])
    body = yaml.dump(content, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=math.inf)
    files = {INVENTORY: File(f"---\n{header}{body}", private=bool(re.search(r"://[^/\s]*@", body)))}
    if imported.password:
        # The tag is on the map: on a scalar it makes Ansible ignore the quotes, and read "007" as 7.
        quoted = yaml.safe_dump(imported.password, default_style='"', width=math.inf)
        files[LOGIN] = File(f"--- !unsafe\nansible_password: {quoted}", private=True)
    return files


def notes(imported: Imported) -> list[str]:
    parts = {"Before you deploy:": imported.advice, "Left out:": imported.dropped}
    return [line for title, own in parts.items() if own for line in (title, *(f"- {note}" for note in own))]


def write(files: dict[str, File], folder: Path, check_mode: bool) -> list[str]:
    """The names of those that were due. It replaces nothing: the operator may have edited an earlier import."""
    present = [name for name in (INVENTORY, LOGIN) if os.path.lexists(folder / name)]
    in_the_way = [name for name in present if name not in files or not _holds(folder / name, files[name])]
    if LOGIN in files:
        in_the_way += [name for name in HIDDEN_BY_LOGIN if (folder / name).exists()]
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
    return path.is_file() and path.read_bytes() == file.text.encode()


def _is_open(path: Path) -> bool:
    return bool(stat.S_IMODE(path.stat().st_mode) & 0o077)


def _put(path: Path, file: File) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    try:
        with open(descriptor, "wb") as stream:
            stream.write(file.text.encode())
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
        return self.represent_str(value)

    def sequence(self, value: list[Any]) -> yaml.Node:
        short = all(isinstance(item, str) for item in value) and len(", ".join(value)) < 80
        return self.represent_sequence("tag:yaml.org,2002:seq", value, flow_style=short)

    def nothing(self, _value: None) -> yaml.Node:
        return self.represent_scalar("tag:yaml.org,2002:null", "")


_Dumper.add_representer(str, _Dumper.text)
_Dumper.add_representer(list, _Dumper.sequence)
_Dumper.add_representer(type(None), _Dumper.nothing)
