"""`slipway_output_dir`, which two clusters share if they have one name. Neither may cost the other a file."""

from __future__ import annotations

import json
import re
import shutil
import socket
import ssl
from collections.abc import Collection
from pathlib import Path
from urllib.parse import urlsplit

from ...module_utils.host.reconcile.resources import digest_of
from ..pki import admin

CONNECT_SECONDS = 3
KUBECONFIG = "admin.conf"


def choose(folder: Path, cluster: admin.Target, address: str) -> Path:
    """A folder inside it, if it is that of another cluster which still answers."""
    first = admin.read(folder / KUBECONFIG)
    if first is None or first.is_same(cluster):
        return folder
    # It keeps its place, so that an outage of the other cluster does not turn the usual file to this one.
    for path in sorted(folder.glob(f"cluster-*/{KUBECONFIG}")):
        if (own := admin.read(path)) and own.is_same(cluster):
            return path.parent
    is_taken = any(answers(server, first.authorities) for server in first.servers)
    return folder / f"cluster-{re.sub(r'[^A-Za-z0-9.-]', '_', address)}" if is_taken else folder


def answers(server: str, authorities: str) -> bool:
    """By a handshake, since something else may be at that address."""
    try:
        context, url = ssl.create_default_context(cadata=authorities), urlsplit(server)
        # The operator's CA may be an intermediate.
        context.verify_flags = ssl.VERIFY_X509_PARTIAL_CHAIN
        with socket.create_connection((url.hostname, url.port), CONNECT_SECONDS) as plain:
            context.wrap_socket(plain, server_hostname=url.hostname).close()
    except (OSError, ValueError):
        return False
    return True


def keep_if_anothers(path: Path, addresses: Collection[str]) -> str | None:
    """For a file that does not say whose it is, and is about to be replaced. Returns what to tell."""
    note = path.with_name(f".{path.name}.hosts")
    try:
        writers = set(json.loads(note.read_text()))
    except (OSError, ValueError, TypeError):
        writers = set()
    told = keep(path, sorted(writers)) if path.exists() and writers and writers.isdisjoint(addresses) else None
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    note.write_text(json.dumps(sorted(addresses)))
    return told


def keep(path: Path, owner: object) -> str:
    """Under a name for each owner, so that two clusters that take turns pile nothing up."""
    kept = path.with_stem(f"{path.stem}-{digest_of(repr(owner))[:8]}")
    # A copy, since the run may yet read the file, or fail before it replaces it.
    shutil.copy2(path, kept)
    return f"{path} was another cluster's, or an earlier one's. It is kept as {kept.name}."
