"""The administrator's kubeconfig on the controller."""

from __future__ import annotations

import base64
import contextlib
import os
import tempfile
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import yaml

from ...module_utils import layout
from .certificates import blocks

PATHS = [layout.CA, layout.certificate("admin"), layout.key("admin")]
# A draft that is older is that of a killed run.
DRAFT_SECONDS = 5


@dataclass(frozen=True)
class Target:
    """The cluster that a kubeconfig leads to."""

    servers: list[str]
    authorities: str

    def is_same(self, other: Target) -> bool:
        """Each stage of a rotation has a CA of the one before. Two clusters may share a CA, but not a server."""
        shares_ca = not set(blocks(self.authorities)).isdisjoint(blocks(other.authorities))
        return shares_ca and not set(self.servers).isdisjoint(other.servers)


def read(path: Path) -> Target | None:
    try:
        clusters = [each["cluster"] for each in yaml.safe_load(path.read_bytes())["clusters"]]
        authorities = base64.b64decode(clusters[0]["certificate-authority-data"]).decode()
        return Target(list(dict.fromkeys(str(each["server"]) for each in clusters)), authorities)
    except (OSError, ValueError, LookupError, TypeError, yaml.YAMLError):
        return None


def kubeconfig(cluster_name: str, servers: list[list[str]], credentials: Mapping[str, str]) -> str:
    """`servers` holds pairs of a context's name and its URL. The first is the current one."""
    ca, certificate, key = (base64.b64encode(credentials[path].encode()).decode() for path in PATHS)
    user = f"{cluster_name}-admin"
    content = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [
            {"name": str(name), "cluster": {"server": str(url), "certificate-authority-data": ca}}
            for name, url in servers
        ],
        "users": [{"name": user, "user": {"client-certificate-data": certificate, "client-key-data": key}}],
        "contexts": [{"name": str(name), "context": {"cluster": str(name), "user": user}} for name, _url in servers],
        "current-context": str(servers[0][0]),
    }
    return yaml.safe_dump(content, sort_keys=False)


def save(path: Path, text: str) -> None:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    for left in path.parent.glob(".admin-????????"):
        with contextlib.suppress(FileNotFoundError):
            if time.time() - left.stat().st_mtime > DRAFT_SECONDS:
                left.unlink()
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=".admin-")
    try:
        with os.fdopen(descriptor, "w") as file:
            file.write(text)
        os.replace(draft, path)
    finally:
        Path(draft).unlink(missing_ok=True)
