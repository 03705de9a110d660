"""What the preview asks of the processes that read inventories, and what they answer."""

from __future__ import annotations

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Job:
    """One cluster with one version of its channel. Plain values, since it travels as JSON."""

    folder: str  # a copy of the cluster's
    inventory: str
    record: str
    checkout: str  # of the channel; empty without one
    playbook: str
    operation: str  # Slipway's own that the playbook is; empty for one of the operator's
    names_cluster: bool
    exists: bool


@dataclass(frozen=True)
class Answer:
    problems: list[str] = field(default_factory=list)
    kubernetes: str = ""  # the version that its variables name
