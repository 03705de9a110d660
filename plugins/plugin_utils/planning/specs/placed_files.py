"""What a host gets of `slipway_files`, and why it cannot."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterator
from typing import Any

from ....module_utils import flags
from ....module_utils.host.reconcile.reconciler import may_hold_secret
from ...settings.files import Placed
from ..model.cluster import Cluster, Host

# Beyond this, a diff is of no use to read.
LARGEST_SHOWN = 64 * 1024


def of(host: Host) -> dict[str, Placed]:
    return {file.dest: file for file in host.settings.files if file.roles & host.roles}


def contents(host: Host) -> dict[str, str]:
    return {path: file.content or "" for path, file in of(host).items()}


def described(host: Host, for_diff: bool) -> dict[str, Any]:
    """For the spec, which holds no secret. The contents travel with the keys."""
    own = of(host)
    shown = {path: file.content for path, file in own.items() if for_diff and _may_be_shown(file)}
    return {path: {"mode": own[path].permissions, "owner": own[path].owner, "shown": shown.get(path)} for path in own}


def _may_be_shown(file: Placed) -> bool:
    text = file.content or ""
    is_public = not file.is_secret and file.permissions & 0o004 and not may_hold_secret(text)
    return bool(is_public) and len(text) <= LARGEST_SHOWN and "".join(text.split()).isprintable()


def references(host: Host) -> dict[str, list[str]]:
    return {path: flags.referred_in(text, path) for path, text in contents(host).items()}


def to_survey(files: list[Placed]) -> list[str]:
    return [path for file in files for path in (file.dest, os.path.dirname(file.dest))]


def refusals(cluster: Cluster, host: Host) -> Iterator[str]:
    own, observed, start = of(host), host.seen.host, f"{host.name}: slipway_files has"
    counted = Counter(file.dest for file in host.settings.files if file.roles & host.roles)
    # A package may bring its user.
    installs = any(item.type in ("repo", "pkg") and item.roles & host.roles for item in cluster.settings.software)
    for path, file in own.items():
        folder = os.path.dirname(path)
        if counted[path] > 1:
            yield f"{start} {path} twice. Keep one, or give them different roles."
        elif path in observed.directories:
            yield f"{start} {path}, which is a folder on the host. Name the file in it."
        elif folder in observed.files or folder in own:
            yield f"{start} {path}, but {folder} is a file. Choose another place."
        if file.owner in host.seen.unknown_owners and not installs:
            yield f"{start} the owner `{file.owner}`, which the host does not know. Add it there, or give its number."
