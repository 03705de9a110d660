"""A running Corefile as slipway_dns_zones, slipway_dns_hosts and slipway_dns_extra."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Mapping
from dataclasses import dataclass, field

from .....module_utils.components.pieces import corefile_text, dns_names
from .....module_utils.components.pieces.checks import is_address
from .....module_utils.components.pieces.corefile_text import Entry
from ....declarations import CLUSTER
from ....settings.inventory import listing
from .draft import Draft

RESOLVER = "/etc/resolv.conf"
# Where the pods have the ConfigMap.
FOLDER = "/etc/coredns/"
# Slipway's Corefile has these in its own way, or does their work otherwise.
OWN = ("health", "ready", "prometheus", "reload", "loop")
# And these just so.
PLAIN = (("errors",), ("cache", "30"), ("loadbalance",), ("loadbalance", "round_robin"))
REVERSE = ("in-addr.arpa", "ip6.arpa")
# Of `forward`. They only tune it.
TUNING = ("max_concurrent", "prefer_udp")
READ_FILES = ("auto", "dnssec", "file", "geoip", "sign", "bind", "tls", "pprof")


@dataclass
class Carried:
    zones: dict[str, list[str]] = field(default_factory=dict)
    hosts: dict[str, list[str]] = field(default_factory=dict)
    extra: list[str] = field(default_factory=list)
    upstreams: list[str] = field(default_factory=list)
    changes: list[str] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)


def describe(draft: Draft, files: Mapping[str, str]) -> list[str]:
    """`files` are those of the ConfigMap. Returns the upstream servers, if the Corefile names them."""
    found = Carried()
    try:
        _read(found, files, draft.value("dns_domain"))
    except ValueError as error:
        found.faults.append(str(error))
    for fault in found.faults:
        draft.refuse(CLUSTER, f"The Corefile cannot be carried over: {fault}. Change the ConfigMap coredns first.")
    for change in found.changes:
        draft.replace(CLUSTER, f"In the Corefile, {change}.")
    values = {"dns_zones": found.zones, "dns_hosts": found.hosts, "dns_extra": "".join(f"{e}\n" for e in found.extra)}
    for name, value in values.items():
        if value and not found.faults:
            draft.want(CLUSTER, name, value)
            draft.keep(CLUSTER, f"What the Corefile has of its own is in slipway_{name}.")
    return found.upstreams


def _inner(entry: Entry) -> list[Entry]:
    return list(corefile_text.entries(entry.body or ""))


def _read(found: Carried, files: Mapping[str, str], domain: str) -> None:
    text = corefile_text.tidied(files.get("Corefile", ""))
    if re.search(r"(?m)^[^#\n]*\{[$%]", text):
        raise ValueError("it takes values from the environment of its pods")
    blocks = list(corefile_text.entries(text))
    snippets = {block.name.strip("()") for block in blocks if block.name.startswith("(")}
    for block in blocks:
        if block.body is None:
            raise ValueError(f"it has `{block.name}` outside of a server block")
        plugins = [
            each for each in _inner(block) if each.name not in OWN and _needs_no_file(found, each, snippets, files)
        ]
        if [word.removeprefix("dns://") for word in block.words] in ([".:53"], ["."]):
            _main(found, plugins, files, domain)
        elif block.name.startswith("(") or not _as_zones(found, block, plugins):
            body = "\n".join(_text(each, files) for each in plugins)
            found.extra.append(f"{' '.join(block.words)} {{\n{textwrap.indent(body, '    ')}\n}}")
    # The operator's block for a name answers it, and has its own copy of the hosts.
    theirs = [zone for block in corefile_text.parse("\n".join(found.extra)).blocks for zone in block.zones]
    found.hosts = {
        name: own for name, own in found.hosts.items() if not any(dns_names.is_within(name, z) for z in theirs)
    }


def _needs_no_file(found: Carried, plugin: Entry, snippets: set[str], files: Mapping[str, str]) -> bool:
    paths = set(re.findall(r"(?<!\S)/[\w./*-]+", re.sub(r"#.*", "", plugin.text))) - {RESOLVER, "/dev/null"}
    if plugin.name == "hosts":
        paths = {path for path in paths if path.removeprefix(FOLDER) not in files}
    if plugin.name in READ_FILES or paths or (plugin.name == "import" and not snippets.issuperset(plugin.words[1:2])):
        need = (
            "is one that Slipway sets itself" if plugin.name in corefile_text.RESERVED else "reads a file of its pods"
        )
        found.faults.append(f"the plugin {plugin.name} {need}")
        return False
    return True


def _text(plugin: Entry, files: Mapping[str, str]) -> str:
    """Without the indent that it had, and with the file of `hosts` written in."""
    if plugin.name == "hosts" and (content := _hosts_file(plugin, files)) is not None:
        lines = [*filter(None, map(str.strip, content.splitlines())), *(each.text for each in _inner(plugin))]
        return "\n".join([" ".join(["hosts /dev/null", *plugin.words[2:], "{"]), *(f"    {e}" for e in lines), "}"])
    first, *others = plugin.text.splitlines()
    # A quoted word may go on over several lines.
    if not others or '"' in plugin.text:
        return plugin.text
    return " ".join(plugin.words) if not _inner(plugin) else f"{first}\n{textwrap.dedent(chr(10).join(others))}"


def _hosts_file(plugin: Entry, files: Mapping[str, str]) -> str | None:
    return files.get(plugin.words[1].removeprefix(FOLDER)) if len(plugin.words) > 1 else None


def _is_plain(plugin: Entry) -> bool:
    return plugin.words in PLAIN and not _inner(plugin)


def _main(found: Carried, plugins: list[Entry], files: Mapping[str, str], domain: str) -> None:
    for plugin in plugins:
        if plugin.name == "kubernetes":
            _kubernetes(found, plugin, domain)
        elif not (_is_plain(plugin) or _as_upstreams(found, plugin) or _as_hosts(found, plugin, files)):
            found.extra.append(_text(plugin, files))
    names = {plugin.name for plugin in plugins}
    if "kubernetes" not in names:
        found.faults.append("its block for `.` lacks the plugin kubernetes")
    if "import" not in names and (added := {"forward", "cache", "loadbalance"} - names):
        found.changes.append(f"Slipway adds {listing(added)}")


def _kubernetes(found: Carried, plugin: Entry, domain: str) -> None:
    options = {each.name: each.words[1:] for each in _inner(plugin)}
    more = [zone for zone in plugin.words[1:] if zone.removesuffix(".") not in (domain, *REVERSE)]
    more += [name for name in options if name not in ("pods", "fallthrough", "ttl")]
    more += ["pods verified"] * (options.get("pods") == ("verified",))
    if "fallthrough" in options and not (options["fallthrough"] and set(options["fallthrough"]) <= set(REVERSE)):
        more.append("a fallthrough for the cluster's domain")
    if more:
        found.faults.append(f"Slipway writes the plugin kubernetes itself, without {listing(more)}")
    if options.get("pods", ("disabled",)) == ("disabled",):
        found.changes.append("names such as 10-0-0-1.NAMESPACE.pod are answered")
    if (ttl := " ".join(options.get("ttl", ("5",)))) != "30":
        found.changes.append(f"the cluster's names live for 30 seconds in place of {ttl}")


def _forwards(plugin: Entry) -> list[str] | None:
    """Where it sends all questions, if there is no more to it."""
    is_plain = plugin.words[:2] == ("forward", ".") and all(each.name in TUNING for each in _inner(plugin))
    return [word.removeprefix("dns://") for word in plugin.words[2:]] if is_plain else None


def _as_upstreams(found: Carried, plugin: Entry) -> bool:
    servers = [each.removesuffix(":53") if each.count(":") == 1 else each for each in _forwards(plugin) or ()]
    if not servers or not (servers == [RESOLVER] or all(map(is_address, servers))):
        return False
    found.upstreams = [] if servers == [RESOLVER] else servers
    if options := [each.name for each in _inner(plugin)]:
        found.changes.append(f"`forward` loses {listing(options)}")
    return True


def _as_hosts(found: Carried, plugin: Entry, files: Mapping[str, str]) -> bool:
    content = _hosts_file(plugin, files)
    if plugin.name != "hosts" or len(plugin.words) > 1 + (content is not None):
        return False
    lines = [each.words for each in (*_inner(plugin), *corefile_text.entries(content or ""))]
    if [words for words in lines if not is_address(words[0])] != [("fallthrough",)]:
        return False
    names: dict[str, list[str]] = {}
    for address, *own in (words for words in lines if is_address(words[0])):
        for name in own:
            names.setdefault(name, []).append(address)
    try:
        found.hosts = dns_names.hosts(names)
    except ValueError:
        return False
    return True


def _as_zones(found: Carried, block: Entry, plugins: list[Entry]) -> bool:
    others = [plugin for plugin in plugins if not _is_plain(plugin)]
    if len(others) != 1 or not (servers := _forwards(others[0])) or _inner(others[0]):
        return False
    zones = (key.removeprefix("dns://").removesuffix(":53") for word in block.words for key in word.split(",") if key)
    try:
        found.zones.update(dns_names.zones(dict.fromkeys(zones, servers)))
    except ValueError:
        return False
    return True
