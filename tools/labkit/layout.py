"""Where one clone's lab keeps its things, and what it calls them."""

import hashlib
from pathlib import Path
from typing import NamedTuple

NAMESPACES = Path("/run/netns")


class Lab(NamedTuple):
    clone: Path

    @property
    def name(self) -> str:
        """Names the lab's namespace, and starts the name of everything else that it makes outside the clone."""
        return f"slipway-{hashlib.sha256(bytes(self.clone)).hexdigest()[:8]}"

    def name_of(self, host: str) -> str:
        return f"{self.name}-{host}"

    @property
    def namespace(self) -> Path:
        return NAMESPACES / self.name

    @property
    def state(self) -> Path:
        return self.clone / ".lab"

    @property
    def inventory(self) -> Path:
        return self.state / "inventory" / "hosts.yml"

    @property
    def output(self) -> Path:
        return self.state / "out"

    @property
    def programs(self) -> Path:
        return self.state / "bin"

    @property
    def debian(self) -> Path:
        """A link to the cached root and package repository."""
        return self.state / "debian"

    @property
    def topology_file(self) -> Path:
        return self.state / "topology.json"

    @property
    def ssh(self) -> Path:
        return self.state / "ssh"

    def folder_of(self, host: str) -> Path:
        return self.state / "hosts" / host

    @property
    def runtime(self) -> Path:
        """What must not outlive the machine's boot; also short enough for socket paths."""
        return Path("/run") / self.name

    @property
    def ready_marker(self) -> Path:
        return self.runtime / "ready"

    @property
    def ssh_sockets(self) -> Path:
        return self.runtime / "ssh"

    @property
    def runc_state(self) -> Path:
        return self.runtime / "runc"

    def is_up(self) -> bool:
        return self.ready_marker.exists() and self.namespace.exists() and self.topology_file.exists()


def of_this_clone() -> Lab:
    return Lab(Path(__file__).resolve().parents[2])
