"""What a run tells the service that renews a host's certificates."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

# By the share of its life that a certificate has left. It is renewed well before a run would issue a new one...
DUE = 1 / 2
# ...and is put in place at last even if its program cannot be restarted, since most notice it by themselves.
LATE = 1 / 6


@dataclass(frozen=True)
class Settings:
    name: str
    enabled: bool
    life: float
    # The certificates that the host may have, in the order of restarts. The ledger says which it has, and for whom.
    leaves: list[str]
    # The API, and the files of the identity for it.
    servers: list[str]
    certificate: str
    key: str
    # A component that restarts only in its host's turn -> the `probes` of its peers, how many are `needed`, and `ways`.
    members: dict[str, dict[str, Any]] = field(default_factory=dict)
    # The others are for a control-plane host.
    signs: bool = False
    etcd_hosts: list[str] = field(default_factory=list)
    service_address: str = ""
    deletions: str = ""
    backup_marks: list[str] = field(default_factory=list)
