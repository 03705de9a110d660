"""The values of the `kubeconfig` playbook's variables."""

from __future__ import annotations

import re
from typing import Any

from ...module_utils.components.pieces.api_documents import RESERVED_PREFIXES
from . import values
from .values import Kind

WHOLE_CLUSTER = "*"


def _unreserved(value: Any) -> str:
    name = values.text(value)
    prefix = next((each for each in RESERVED_PREFIXES if name.lower().startswith(each)), "")
    values.expect(not prefix, f"a name that does not begin with `{prefix}`, which is for the cluster's own identities")
    return name


def _name(value: Any) -> str:
    name = _unreserved(value)
    values.expect(
        re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._@+-]{0,63}", name),
        "fit for a file's name: a letter or digit, then at most 63 letters, digits or characters of `._@+-`",
    )
    # The output folder's other kubeconfigs: the administrator's, and those that were kept of other clusters.
    is_taken = re.fullmatch(r"admin(-[0-9a-f]{8})?", name.lower())
    values.expect(not is_taken, f"another name, since {name.lower()}.conf is for the administrator's kubeconfig")
    return name


def _group(value: Any) -> str:
    name = _unreserved(value)
    values.expect(len(name.encode()) <= 64, "a name of at most 64 bytes, as a certificate takes it")
    return name


def _role(value: Any) -> str:
    found = re.fullmatch(r"(?i)(?:(clusterrole|role)/)?([^/%\s,]+)", values.text(value))
    if not found:
        raise ValueError("it must be the name of one role, such as view, or Role/NAME or ClusterRole/NAME")
    if found[1]:
        return f"{'Role' if found[1].lower() == 'role' else 'ClusterRole'}/{found[2]}"
    return "none" if found[2].lower() == "none" else found[2]


def _namespace(value: Any) -> str:
    name = values.text(value).lower()
    is_valid = name == WHOLE_CLUSTER or re.fullmatch(r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?", name)
    values.expect(is_valid, f"the name of one namespace, or `{WHOLE_CLUSTER}` for the whole cluster")
    return "" if name == WHOLE_CLUSTER else name


def _life(value: Any) -> float:
    seconds = values.duration(value)
    values.expect(seconds >= 60, "at least a minute. Give it a unit, as in 30m, 8h or 7d")
    return seconds


NAME = Kind("text", _name)
# A group's name may hold spaces.
GROUPS = Kind("list", values.list_of(_group, r"[,\n]"))
ROLE = Kind("text", _role)
NAMESPACE = Kind("text", _namespace)
LIFE = Kind("duration", _life)
