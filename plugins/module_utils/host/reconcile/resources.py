"""The plain values that describe what a host should have."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar

from ...flags import Named
from .probes import Probe

UNIT_DIR = "/etc/systemd/system"


def digest_of(content: str) -> str:
    return hashlib.sha256(content.encode(errors="surrogateescape")).hexdigest()


@dataclass(frozen=True)
class File:
    path: str
    content: str
    mode: int = 0o644
    watched: bool = True  # the unit must restart to see a change
    owner: ClassVar[str] = ""

    @cached_property
    def digest(self) -> str:
        return digest_of(self.content)


@dataclass(frozen=True)
class Delivered:
    """A binary or a credential. It arrives in the staging area by another step, or is already in place."""

    path: str
    mode: int
    watched: bool = True
    # For a bootstrap file that the program takes over: the link to point at it. Such a file stays.
    link: str = ""
    # A running unit reads it, so a new content stays in the staging area until that unit's turn.
    held: bool = False
    owner: str = ""  # as for chown; empty is root


@dataclass(frozen=True)
class Port:
    number: int
    protocol: str = "tcp"
    address: str = ""  # empty for every address
    # For a program that authenticates nobody: those of `agents.port_rules` whom its guard lets in.
    users: str = ""


# This and `Component` compare by identity, so that what is worked out from one can be cached.
@dataclass(frozen=True, eq=False)
class Unit:
    name: str
    description: str
    commands: list[list[str]]
    after: tuple[str, ...] = ()
    settings: dict[str, str] = field(default_factory=dict)
    environment_files: tuple[str, ...] = ()
    before_start: tuple[list[str], ...] = ()
    after_stop: tuple[list[str], ...] = ()
    # An environment variable through which a drop-in can add arguments.
    more_arguments: str = ""
    before: tuple[str, ...] = ()
    # The unit that guards its ports. It starts only while that runs, and stops with it.
    guard: str = ""

    @property
    def path(self) -> str:
        return f"{UNIT_DIR}/{self.name}.service"

    @property
    def oneshot(self) -> bool:
        return self.settings.get("Type") == "oneshot"


@dataclass(frozen=True)
class Peers:
    """Who must be healthy elsewhere before this member may restart."""

    probes: list[Probe]
    needed: int


@dataclass(frozen=True, eq=False)
class Component:
    name: str
    version: str = ""
    packages: tuple[str, ...] = ()
    # Those of `delivered` that are packages to install.
    package_files: tuple[str, ...] = ()
    # Units that come with the packages and must not run. None: any that is named after one of them.
    displaces: tuple[str, ...] | None = None
    directories: dict[str, int] = field(default_factory=dict)
    # Folders that the program fills, and kernel settings that it changes. A cleanup undoes both.
    data: tuple[str, ...] = ()
    sysctls: tuple[str, ...] = ()
    # For a program of `data_folders`: where its data is to be. If that is elsewhere, it is moved.
    store: str = ""
    files: tuple[File, ...] = ()
    delivered: tuple[Delivered, ...] = ()
    # Files of other owners that the unit loads when it starts.
    reads: tuple[str, ...] = ()
    # What the operator's settings make it read.
    named: tuple[Named, ...] = ()
    # Needed only to get going, and removed once the component is healthy.
    bootstrap: tuple[File | Delivered, ...] = ()
    unit: Unit | None = None
    ports: tuple[Port, ...] = ()
    # Must pass once its files are in place, before the unit is started with them.
    prerequisites: tuple[Probe, ...] = ()
    # Likewise, but they are waited for, since another program brings them about.
    awaits: tuple[Probe, ...] = ()
    probes: tuple[Probe, ...] = ()
    # Must also pass after a restart, but say nothing about this host's health later.
    gates: tuple[Probe, ...] = ()
    # The ways by which clients come. Each must be open soon after the unit is healthy.
    ways: tuple[Probe, ...] = ()
    # Likewise, but only those that were open before the change, since they depend on what is not Slipway's.
    earlier_ways: tuple[Probe, ...] = ()
    health_seconds: float = 120
    peers: Peers | None = None
    # Undoes what the unit did outside its files; run on removal.
    teardown: tuple[str, ...] = ()
    # Run once its files are gone.
    afterwards: tuple[str, ...] = ()
    # Components before it that need not be healthy yet for its first start, so that they are awaited together.
    starts_beside: tuple[str, ...] = ()
    # The host does without it, so a first installation that fails is taken away again.
    dispensable: bool = False

    @cached_property
    def watched(self) -> list[str]:
        own: list[File | Delivered] = [*self.files, *self.delivered]
        return [*(item.path for item in own if item.watched), *self.reads, *self.also_reads]

    @cached_property
    def program(self) -> str:
        """The one that is delivered for its unit to run."""
        return next((item.path for item in self.delivered if item.watched and item.mode & 0o100), "")

    @cached_property
    def also_reads(self) -> list[str]:
        """The named files that it would not load anyway."""
        own: list[File | Delivered] = [*self.files, *self.delivered]
        anyway = {*(item.path for item in own), *self.reads}
        return sorted({each.path for each in self.named if each.watched} - anyway)
