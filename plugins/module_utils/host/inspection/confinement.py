"""What SELinux and AppArmor can do for pods on this host. Read-only."""

from __future__ import annotations

import os
from typing import Any

from ...deadline import Deadline
from ..system import dnf, files, offline_packages, packages, selinux

# Fedora and RHEL have their rules for containers in a package. Debian's are part of its policy.
CONTAINER_POLICY = "container-selinux"
# containerd looks only here.
PARSER = "/sbin/apparmor_parser"


def of_selinux(deadline: Deadline) -> dict[str, Any]:
    """`package` has the rules for containers, and `obstacle` is why this host's repositories cannot install it."""
    if not (mode := selinux.mode()):
        return {}
    is_rpm, has_containers = packages.manager() in dnf.PROGRAMS, selinux.has_type("container_t")
    asks = is_rpm and mode == "enforcing" and not has_containers and not os.path.exists(offline_packages.ARCHIVE)
    return {
        "has_unconfined": selinux.has_type("unconfined_service_t" if is_rpm else "unconfined_t"),
        "has_containers": has_containers,
        "package": CONTAINER_POLICY if is_rpm else "",
        "obstacle": dnf.obstacle_to(CONTAINER_POLICY, deadline) if asks else "",
    }


def has_apparmor() -> bool:
    return files.read_text("/sys/module/apparmor/parameters/enabled").startswith("Y")


def apparmor_lacks_parser() -> bool:
    return has_apparmor() and os.path.isdir("/sys/kernel/security/apparmor") and not os.path.exists(PARSER)
