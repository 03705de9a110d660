"""Which rule of an encryption configuration applies to a resource, and where etcd keeps its objects."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from urllib.parse import quote

from ..api.client import Client

# Kubernetes keeps these under other names than their own.
FOLDERS = {
    "endpoints.": "services/endpoints",
    "ingresses.networking.k8s.io": "ingress",
    "nodes.": "minions",
    "replicationcontrollers.": "controllers",
    "services.": "services/specs",
}


def covers(pattern: str, name: str) -> bool:
    """Each is as in the configuration: `secrets`, `widgets.example.com`, `*.apps`, `*.` or `*.*`."""
    (wanted, wanted_group), (plural, group) = (each.partition(".")[::2] for each in (pattern, name))
    return wanted in ("*", plural) and wanted_group in ("*", group)


@dataclass(frozen=True)
class Stored:
    """An object, as its key in etcd tells."""

    resource: str
    title: str
    path: str


class Places:
    def __init__(self, client: Client) -> None:
        self._folders: dict[str, tuple[str, str, str]] = {}
        for group, root, plural in _served(client):
            # The API server's own resources come first, and only they are kept without their group.
            for folder in (FOLDERS.get(f"{plural}.{group}", plural), f"{group}/{plural}"):
                self._folders.setdefault(folder, (group, root, plural))

    def find(self, key: str) -> Stored | None:
        """`key` is without the cluster's prefix. None if the API does not serve it."""
        words = key.split("/")
        for depth in (2, 1):
            if (found := self._folders.get("/".join(words[:depth]))) and len(words) - depth in (1, 2):
                group, root, plural = found
                *namespace, name = (quote(word, safe="") for word in words[depth:])
                resource, scope = f"{plural}.{group}".rstrip("."), "".join(f"/namespaces/{each}" for each in namespace)
                return Stored(resource, f"{resource} {'/'.join(words[depth:])}", f"{root}{scope}/{plural}/{name}")
        return None


def _served(client: Client) -> Iterator[tuple[str, str, str]]:
    """Each resource's group, root and plural. An aggregated API has a store of its own."""
    services = client.items("/apis/apiregistration.k8s.io/v1/apiservices", "listing the API's groups")
    local = [each["spec"] for each in services if not each["spec"].get("service")]
    local.sort(key=lambda each: (-each["groupPriorityMinimum"], -each["versionPriority"]))
    # The list lacks its own group.
    for spec in (*local, {"group": "apiregistration.k8s.io", "version": "v1"}):
        group = spec.get("group", "")
        root = f"/apis/{group}/{spec['version']}" if group else f"/api/{spec['version']}"
        for each in (client.get(root, f"discovering {root}") or {}).get("resources") or []:
            if "/" not in each["name"] and "patch" in each["verbs"]:
                yield group, root, each["name"]
