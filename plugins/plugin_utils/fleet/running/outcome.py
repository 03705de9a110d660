"""How a visit to a cluster ended."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import Enum, auto

from ..status.cluster_status import Identity
from ..status.knowledge import Knowledge


class Result(Enum):
    SUCCEEDED = auto()  # for a look: it is healthy
    FAILED = auto()  # for a look: it is not
    UNDECIDED = auto()  # a look could not be made
    DEADLINE = auto()
    STOPPED = auto()  # on request, once the playbook had started
    INTERRUPTED = auto()  # before it had
    TAKEN = auto()  # another cluster holds its hosts
    UNREACHABLE = auto()  # hosts that it needs did not answer, and nothing else went wrong
    WIPED = auto()  # its hosts no longer carry the cluster, or may be other machines


@dataclass(frozen=True)
class Outcome:
    result: Result
    reason: str = ""  # the cause, without secrets
    report: str = ""
    identity: Identity | None = None
    knowledge: Knowledge = field(default_factory=Knowledge)  # already stored
    touched: bool = False  # whether the playbook may have changed a host
