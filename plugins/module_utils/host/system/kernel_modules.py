"""Which of the kernel modules that a node may need the running kernel lacks, and where to get them. Read-only."""

from __future__ import annotations

import os
import platform
import re
from typing import Any

from ...deadline import Deadline
from . import dnf, files, kernel, offline_packages, packages

ALWAYS = ("overlay", "br_netfilter", "veth", "nf_tables")
# What the iptables rules of kube-proxy and the CNI plugins need, and what carries those on nftables.
MATCHES = ("xt_comment", "xt_conntrack")
TRANSLATOR = "nft_compat"
# What kube-router's rules need besides. It starts without some, and then fails with the first pod.
POLICIES = ("ip_set", "xt_set", "xt_physdev", "xt_NFLOG", "xt_limit")
# What kube-proxy's mode ipvs needs besides.
IPVS = ("ip_vs", "dummy", "ip_set", "ip_set_hash_ipport", "xt_set")
KNOWN = tuple(dict.fromkeys((*ALWAYS, *MATCHES, TRANSLATOR, *POLICIES, *IPVS)))


def survey(deadline: Deadline) -> dict[str, Any]:
    """`package` has them on such a kernel, and `obstacle` is why this host's repositories cannot install it."""
    if not (names := lacking(platform.release())):
        return {}
    package = package_for(platform.release()) if packages.manager() in dnf.PROGRAMS else ""
    if not package or package in packages.installed(deadline):
        return {"names": names, "package": "", "obstacle": ""}
    has_bundle = os.path.exists(offline_packages.ARCHIVE)
    return {"names": names, "package": package, "obstacle": "" if has_bundle else dnf.obstacle_to(package, deadline)}


def lacking(release: str, root: str = "") -> list[str]:
    """Without a list of the kernel's modules, as in a container, only those can be judged that show when built in."""
    folder = f"{root}/lib/modules/{release}"
    loadable = re.findall(r"(?m)^([^:\s]+):", files.read_text(f"{folder}/modules.dep"))
    built_in = files.read_text(f"{folder}/modules.builtin").split()
    # A distribution may ship one list for all of a kernel's packages.
    there = {_name(path) for path in loadable if _name(path) in KNOWN and os.path.exists(os.path.join(folder, path))}
    there |= {*map(_name, built_in), *files.read_text(f"{root}/proc/filesystems").split()}
    return [
        name
        for name in (KNOWN if built_in else kernel.MODULES)
        if name not in there and not os.path.exists(root + kernel.MODULES.get(name, f"/sys/module/{name}"))
    ]


def package_for(release: str) -> str:
    """On RHEL, its rebuilds and Fedora. By its name alone, dnf would take the newest kernel's."""
    found = re.fullmatch(r"(.+\.(?:el|fc)\d+(?:[_.][\w.]*)?)(?:\+([\w-]+))?", release)
    return f"kernel{'-' + found[2] if found[2] else ''}-modules-extra-{found[1]}" if found else ""


def for_bundle(releases: list[str]) -> list[str]:
    """From RHEL 10 on, a site's hosts may lack the modules even if this one has them."""
    wanted = [each for each in releases if re.search(r"\.el\d\d", each)]
    wanted += [platform.release()] if lacking(platform.release()) else []
    return sorted(set(map(package_for, wanted)) - {""})


def _name(path: str) -> str:
    return os.path.basename(path).partition(".ko")[0].replace("-", "_")
