"""How containerd reaches image registries."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import urlsplit

from ...host.reconcile.resources import File
from . import parts

HOSTS_DIR = "/etc/containerd/certs.d"
# The name by which images know a registry -> the host that serves it.
SERVERS = {"docker.io": "registry-1.docker.io"}


def images_plugin(containerd_version: str) -> str:
    name = "cri.v1.images" if parts.at_least(containerd_version, 2) else "grpc.v1.cri"
    return f'plugins."io.containerd.{name}"'


def files(registries: Mapping[str, Mapping[str, Any]]) -> Iterator[File]:
    """Each registry has `mirrors`, `insecure`, and the text of its `ca`. containerd reads these at every pull."""
    for name, registry in sorted(registries.items()):
        if registry["ca"]:
            yield File(_ca_path(name), registry["ca"], watched=False)
        lines = [f"server = {_text('https://' + SERVERS.get(name, name))}", *_trust(name, registries)]
        # An insecure registry may speak either.
        own = [f"https://{name}", f"http://{name}"] if registry["insecure"] else []
        for url in dict.fromkeys([*registry["mirrors"], *own]):
            lines += ["", f"[host.{_text(url)}]", 'capabilities = ["pull", "resolve"]']
            lines += _trust(urlsplit(url).netloc, registries) if url.startswith("https:") else []
        yield File(f"{HOSTS_DIR}/{name}/hosts.toml", "\n".join(lines) + "\n", watched=False)


def logins(containerd_version: str, accounts: Mapping[str, tuple[str, str]]) -> str:
    return "".join(
        f"\n[{images_plugin(containerd_version)}.registry.configs.{_text(SERVERS.get(name, name))}.auth]\n"
        f"username = {_text(username)}\npassword = {_text(password)}\n"
        for name, (username, password) in sorted(accounts.items())
    )


def environment(variables: Mapping[str, str]) -> str:
    """For systemd's EnvironmentFile."""
    escapes = str.maketrans({special: f"\\{special}" for special in '\\"$`'})
    return "".join(f'{name}="{value.translate(escapes)}"\n' for name, value in variables.items())


def _trust(name: str, registries: Mapping[str, Mapping[str, Any]]) -> list[str]:
    registry = registries.get(name, {})
    ca = [f"ca = {_text(_ca_path(name))}"] if registry.get("ca") else []
    return [*ca, *(["skip_verify = true"] if registry.get("insecure") else [])]


def _ca_path(name: str) -> str:
    return f"{HOSTS_DIR}/{name}/ca.crt"


def _text(value: str) -> str:
    """TOML's strings are JSON's, without surrogate pairs."""
    return json.dumps(value, ensure_ascii=False)
