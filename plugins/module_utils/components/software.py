"""The operator's own packages and files, and the packages of an offline bundle."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from ..host.reconcile.resources import Component, Delivered
from ..host.system import offline_packages
from ..host.system.files import STATE_DIR

NAMES = ("offline-packages", "software", "files")
# For package files, and for programs that a component will take over.
HOLDING_DIR = f"{STATE_DIR}/software"


@dataclass(frozen=True)
class Spec:
    packages: list[str] = field(default_factory=list)
    package_files: list[str] = field(default_factory=list)
    # Path -> mode.
    files: dict[str, Any] = field(default_factory=dict)
    # Those of them that a running unit reads.
    held: list[str] = field(default_factory=list)
    displaces: list[str] = field(default_factory=list)
    offline: bool = False
    # Nothing is known of the software, so what the host has stays.
    keep: bool = False
    # Of slipway_files: path -> its `mode`, its `owner`, and its text as `shown` in a diff. Some may be `held` too.
    placed: dict[str, Any] = field(default_factory=dict)
    keep_placed: bool = False


def names(spec: Spec) -> tuple[str, ...]:
    return tuple(name for name, stays in zip(NAMES, (False, spec.keep, spec.keep_placed)) if not stays)


def components(spec: Spec) -> list[Component]:
    delivered = (
        *(Delivered(path, 0o600) for path in spec.package_files),
        *(Delivered(path, int(mode), held=path in spec.held) for path, mode in spec.files.items()),
    )
    software = Component(
        "software",
        packages=tuple(spec.packages),
        package_files=tuple(spec.package_files),
        displaces=tuple(spec.displaces),
        delivered=delivered,
    )
    offline = Component("offline-packages", delivered=(Delivered(offline_packages.ARCHIVE, 0o600),))
    placed = tuple(
        Delivered(path, each["mode"], held=path in spec.held, owner=each["owner"]) for path, each in spec.placed.items()
    )
    return [
        *([offline] if spec.offline else []),
        *([software] if spec.packages or delivered else []),
        *([Component("files", delivered=placed)] if placed else []),
    ]
