"""The kubeconfigs on the controller: the administrator's, and those of users."""

from __future__ import annotations

import base64
import contextlib
import os
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

import yaml

from .certificates import blocks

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


@dataclass(frozen=True)
class Login:
    """In PEM."""

    authorities: str
    certificate: str
    key: str = field(repr=False)


def read_login(path: Path) -> Login | None:
    try:
        content = yaml.safe_load(path.read_bytes())
        cluster, user = content["clusters"][0]["cluster"], content["users"][0]["user"]
        encoded = cluster["certificate-authority-data"], user["client-certificate-data"], user["client-key-data"]
        return Login(*(base64.b64decode(each).decode() for each in encoded))
    except (OSError, ValueError, LookupError, TypeError, yaml.YAMLError):
        return None


def read(path: Path) -> Target | None:
    try:
        clusters = [each["cluster"] for each in yaml.safe_load(path.read_bytes())["clusters"]]
        authorities = base64.b64decode(clusters[0]["certificate-authority-data"]).decode()
        return Target(list(dict.fromkeys(str(each["server"]) for each in clusters)), authorities)
    except (OSError, ValueError, LookupError, TypeError, yaml.YAMLError):
        return None


def kubeconfig(cluster_name: str, servers: list[list[str]], login: Login, user: str = "", namespace: str = "") -> str:
    """`servers` holds pairs of a name and a URL. The first is the current one.

    A user's contexts have names of their own, so that the file can be merged with others.
    """
    pems = login.authorities, login.certificate, login.key
    ca, certificate, key = (base64.b64encode(pem.encode()).decode() for pem in pems)
    prefix = f"{user}@" if user else ""
    who = f"{prefix}{cluster_name}" if user else f"{cluster_name}-admin"
    context = {"user": who, **({"namespace": str(namespace)} if namespace else {})}
    content = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [
            {"name": str(name), "cluster": {"server": str(url), "certificate-authority-data": ca}}
            for name, url in servers
        ],
        "users": [{"name": who, "user": {"client-certificate-data": certificate, "client-key-data": key}}],
        "contexts": [
            {"name": f"{prefix}{name}", "context": {"cluster": str(name), **context}} for name, _url in servers
        ],
        "current-context": f"{prefix}{servers[0][0]}",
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
