"""The items of eggo's `install` lists, less those that eggo never used."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from ...settings import hooks, software, values
from ...settings.roles import CONTROL_PLANE, ETCD, LOADBALANCE, WORKER
from .hosts import ROLES
from .section import Section

# In the order in which eggo runs their scripts.
SECTIONS = {
    "loadbalance": LOADBALANCE,
    "container": WORKER,
    "image": WORKER,
    "network": WORKER,
    "etcd": ETCD,
    "kubernetes-master": CONTROL_PLANE,
    "kubernetes-worker": WORKER,
    "dns": CONTROL_PLANE,
}
ADDITION = "addition"
PROGRAM_TYPES = ("repo", "pkg", "bin")


@dataclass(frozen=True)
class Item:
    section: str
    role: str
    type: str
    names: tuple[str, ...]
    # dst, schedule and timeout, where they apply.
    options: tuple[tuple[str, str], ...] = ()

    @property
    def needs_archive(self) -> bool:
        remote = self.type == "yaml" and all(name.startswith(("http://", "https://")) for name in self.names)
        return self.type != "repo" and not remote

    def entry(self) -> dict[str, Any]:
        """As `slipway_software` takes it."""
        # Slipway's control-plane hosts run a kubelet, so they need what makes a node.
        makes_node = self.type == "image" or (self.section != ADDITION and self.type != "shell")
        return {
            "type": self.type,
            "name": self.names[0] if len(self.names) == 1 else list(self.names),
            "roles": [CONTROL_PLANE, WORKER] if self.role == WORKER and makes_node else [self.role],
            **dict(self.options),
        }


def read(install: Section, dns_in_pods: bool) -> list[Item]:
    lists = []
    for key, role in SECTIONS.items():
        if key == "dns" and dns_in_pods:
            install.drop(key, "it had no effect with CoreDNS in pods")
        else:
            lists.append((key, role, install.sections(key)))
    addition = install.section(ADDITION)
    lists += [(ADDITION, role, addition.sections(key)) for key, role in ROLES.items()]
    items = (_item(entry, section, role) for section, role, entries in lists for entry in entries)
    return [item for item in items if item]


def _item(entry: Section, section: str, role: str) -> Item | None:
    kind = entry.require("type").lower()
    if reason := _why_unused(entry, kind, role):
        entry.drop_whole(reason)
        return None
    listed = entry.require("name", lambda names: _names(kind, names))
    options = {}
    if kind in software.COPIED:
        options["dst"] = entry.require("dst", _absolute)
    else:
        entry.drop("dst", "it is for bin, file and dir items")
    if kind == "shell":
        options["schedule"] = entry.get("schedule", values.choice(*hooks.SCHEDULES).parse)
        if entry.get("timeout", values.duration):
            options["timeout"] = entry.get("timeout")
    else:
        for key in ("schedule", "timeout"):
            entry.drop(key, "it is for shell items")
    if kind == "file":
        entry.advise("eggo never copied items of the type file. Slipway does: check that they are wanted.")
    return Item(section, role, kind, tuple(listed), tuple(options.items()))


def _why_unused(entry: Section, kind: str, role: str) -> str:
    if kind not in software.TYPES:
        return f"eggo ignored items of the unknown type {kind}"
    if kind == "shell" and not entry.has("schedule"):
        return "eggo never ran a script without a schedule"
    if kind == "yaml" and role != CONTROL_PLANE:
        return "eggo applied only the masters' yaml items"
    if kind == "image" and role != WORKER:
        return "eggo loaded only the workers' images"
    return ""


def _names(kind: str, listed: str) -> list[str]:
    names = [values.text(name) for name in listed.split(",") if name.strip()]
    values.expect(names, "one name, or several with commas")
    if kind == "repo":
        software.parse_item({"type": kind, "name": names})
    return names


def _absolute(value: Any) -> str:
    values.expect(values.text(value).startswith("/"), "an absolute path")
    return values.text(value)
