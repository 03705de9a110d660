"""The administrator's kubeconfig on the controller."""

from __future__ import annotations

import base64
import os
import tempfile
from collections.abc import Mapping
from pathlib import Path

import yaml

from ...module_utils import layout

PATHS = [layout.CA, layout.certificate("admin"), layout.key("admin")]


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
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=".admin-")
    try:
        with os.fdopen(descriptor, "w") as file:
            file.write(text)
        os.replace(draft, path)
    finally:
        Path(draft).unlink(missing_ok=True)
