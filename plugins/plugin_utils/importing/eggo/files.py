"""The files for an eggo deploy file."""

from __future__ import annotations

import math

import yaml

from .. import output
from .translation import Imported


def render(imported: Imported) -> dict[str, output.File]:
    groups = {role: {"hosts": dict.fromkeys(names)} for role, names in imported.groups.items()}
    content = {"all": {"vars": imported.variables, "hosts": imported.hosts, "children": groups}}
    text = output.document(content, ["Imported from an eggo deploy file.", *notes(imported)])
    files = {output.INVENTORY: output.File(text, private=output.has_login(text))}
    if imported.password:
        # The tag is on the map: on a scalar it makes Ansible ignore the quotes, and read "007" as 7.
        quoted = yaml.safe_dump(imported.password, default_style='"', width=math.inf)
        files[output.LOGIN] = output.File(f"--- !unsafe\nansible_password: {quoted}", private=True)
    return files


def notes(imported: Imported) -> list[str]:
    return output.notes({"Before you deploy:": imported.advice, "Left out:": imported.dropped})
