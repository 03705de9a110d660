"""One text for each machine, however an inventory spells the way to it."""

from __future__ import annotations

import hashlib
import ipaddress
import json
import os
import re
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

from ....module_utils.errors import SlipwayError
from ...programs import ssh_settings

CONTROLLER = "the controller"
# What decides which machine an address is. Users, keys and timeouts do not.
_ROUTING = ("proxycommand", "bindaddress", "bindinterface")
_MOST_JUMPS = 5


def of_host(connection: str, options: Mapping[str, str], work: Path) -> str:
    """`ADDRESS:PORT`, and after `via` a digest of any route, since a proxy's command can hold a password."""
    if connection == "local":
        return CONTROLLER
    if connection == "ssh":
        place, route = _by_ssh(options)
    else:
        place = _place(options["host"], options["port"] or connection)
        route = sorted(f"{name}={value}" for name, value in options.items() if name not in ("host", "port"))
    if not route:
        return place
    portable = [_portable(part, work) for part in route]
    return f"{place} via {hashlib.sha256(json.dumps(portable).encode()).hexdigest()[:12]}"


def _by_ssh(options: Mapping[str, str]) -> tuple[str, list[str]]:
    given = [options[name] for name in ("ssh_args", "ssh_common_args", "ssh_extra_args")]
    wrapper = [] if os.path.basename(options["ssh_executable"]) == "ssh" else [options["ssh_executable"]]
    port = ["-o", f"Port={options['port']}"] if options["port"] else []
    try:
        first, common, extra = map(shlex.split, given)
        place, route = _ask_ssh([*first, *port, *common, *extra], options["host"], _MOST_JUMPS)
    except (SlipwayError, ValueError):  # a wrapper's own options, say, or a file that the provider has yet to write
        place, route = _place(options["host"], options["port"] or "22"), given
    return place, [*wrapper, *route]


def _ask_ssh(words: Sequence[str], host: str, jumps: int) -> tuple[str, list[str]]:
    """With the aliases and jump hosts of the configuration files."""
    config = ssh_settings("ssh", [*words, "--", host])
    route = [f"{key} {config[key]}" for key in _ROUTING if key in config]
    # Of its options, ssh passes only this one on to a jump host.
    file = next((word for word in reversed(_joined(words)) if word.startswith("-F")), None)
    for jump in config["proxyjump"].split(",") if jumps and "proxyjump" in config else []:
        place, before = _ask_ssh([file] if file else [], f"ssh://{jump.removeprefix('ssh://')}", jumps - 1)
        route += [*before, place]
    return _place(config["hostname"], config["port"]), route


def _joined(words: Sequence[str]) -> list[str]:
    return [f"-F{word}" if before == "-F" else word for before, word in zip(["", *words], words, strict=False)]


def _place(host: str, port: str) -> str:
    try:
        address = ipaddress.ip_address(host.strip("[]"))
    except ValueError:
        return f"{host.lower().rstrip('.')}:{port}"
    return f"[{address}]:{port}" if address.version == 6 else f"{address}:{port}"


def _portable(text: str, work: Path) -> str:
    """A file of the run's own counts by its content: its path differs in a copied cluster too."""

    def content(found: re.Match[str]) -> str:
        path = Path(found[0])
        return hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else path.name

    return re.sub(re.escape(str(work)) + r"""[^\s'"]*""", content, text)
