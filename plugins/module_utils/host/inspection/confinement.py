"""What SELinux and AppArmor can do for pods on this host. Read-only."""

from __future__ import annotations

import os
from typing import Any

from ..system import dnf, files, packages, selinux

# Fedora and RHEL have their rules for containers in a package. Debian's are part of its policy.
CONTAINER_POLICY = "container-selinux"
# containerd looks only here.
PARSER = "/sbin/apparmor_parser"


def of_selinux() -> dict[str, Any]:
    """`package` has the rules for containers."""
    if not selinux.mode():
        return {}
    is_rpm, has_containers = packages.manager() in dnf.PROGRAMS, selinux.has_type("container_t")
    return {
        "has_unconfined": selinux.has_type("unconfined_service_t" if is_rpm else "unconfined_t"),
        "has_containers": has_containers,
        "package": CONTAINER_POLICY if is_rpm else "",
    }


def apparmor_lacks_parser() -> bool:
    return files.read_text("/sys/module/apparmor/parameters/enabled").startswith("Y") and (
        os.path.isdir("/sys/kernel/security/apparmor") and not os.path.exists(PARSER)
    )
