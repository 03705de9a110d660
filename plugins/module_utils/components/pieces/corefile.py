"""The Corefile: the main server block, one for each forwarded zone, and the operator's own."""

from __future__ import annotations

import ipaddress
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from . import corefile_text, dns_names
from .dns_names import is_within

# If a zone's server sends the question back here, this ends the loop before memory does.
MOST_QUESTIONS = 1000


@dataclass(frozen=True)
class Content:
    """What is answered, wherever CoreDNS runs."""

    domain: str
    upstreams: Sequence[str]
    zones: Mapping[str, list[str]]
    hosts: Mapping[str, list[str]]
    extra: str
    # Of pods and Services.
    ranges: Sequence[str]


@dataclass(frozen=True)
class Place:
    """Where it runs."""

    port: int
    # Plugins of every server block, and those of only the main one.
    serving: Sequence[str]
    once: Sequence[str] = ()
    # How the kubernetes plugin reaches the API.
    access: Sequence[str] = ()


def text(content: Content, place: Place) -> str:
    extra = corefile_text.parse(content.extra)
    # Upstreams are named, never read from a resolv.conf, whose loopback stub would make CoreDNS ask itself.
    forward = [f"forward . {' '.join(content.upstreams)}"] if content.upstreams else []
    own = [*_hosts(content, "."), _kubernetes(content, place), *forward, "cache 30", "loadbalance"]
    blocks = [_block(["."], place, _with(["errors", *place.once, *place.serving, *own], extra.plugins))]
    for zone, servers in sorted(content.zones.items()):
        # The longest zone gets a question, so one that is around the cluster's names must answer for these too.
        inner = [_kubernetes(content, place)] if _overlaps_cluster(content, zone) else []
        forward = [_plugin(f"forward . {' '.join(servers)}", [f"max_concurrent {MOST_QUESTIONS}"])]
        plugins = ["errors", *place.serving, *_hosts(content, zone), *inner, *forward, "cache 30", "loadbalance"]
        blocks.append(_block([zone], place, plugins))
    blocks += [_block(each.zones, place, _with(place.serving, each.plugins)) for each in extra.blocks]
    return "".join([*(f"{snippet.text}\n" for snippet in extra.snippets), *blocks])


def clashes(content: Content, own_servers: Collection[tuple[str, int]], prefix: str = "") -> Iterator[str]:
    """`own_servers` are where the cluster's DNS is asked, and `prefix` makes the settings' names."""
    domain, extra = content.domain, corefile_text.parse(content.extra)
    theirs = [zone for block in extra.blocks for zone in block.zones]
    for setting, names in (("zones", content.zones), ("hosts", content.hosts), ("extra", theirs)):
        for name in (name for name in names if is_within(name, domain)):
            yield f"{prefix}{setting} has {name}, but names in {domain} are the cluster's own. Choose another name."
    yield from _loops(content, own_servers, prefix)
    for zone in dict.fromkeys(theirs):
        if zone in content.zones or theirs.count(zone) > 1:
            yield f"{prefix}extra has a block for {zone}, which another block or {prefix}zones has too. Keep one."
        elif zone != domain and is_within(domain, zone):
            yield f"{prefix}extra has a block for {zone}, which would hide {domain}. Forward it with {prefix}zones."
    for name in content.hosts:
        nearest = max((zone for zone in [*content.zones, *theirs] if is_within(name, zone)), key=len, default="")
        if nearest in theirs:
            yield f"{prefix}hosts has {name}, but the block for {nearest} in {prefix}extra answers. Move it there."
    if content.hosts and any(plugin.name == "hosts" for plugin in extra.plugins):
        yield f"{prefix}extra has the plugin hosts, which {prefix}hosts needs. Keep all names in one of the two."


def _loops(content: Content, own_servers: Collection[tuple[str, int]], prefix: str) -> Iterator[str]:
    for zone, servers in content.zones.items():
        for server in (each for each in servers if _server(each) in own_servers):
            yield f"{prefix}zones sends {zone} to {server}, the cluster's own DNS, which would ask itself. Remove it."
    extra = corefile_text.parse(content.extra)
    for plugin in (*extra.plugins, *(plugin for block in extra.blocks for plugin in block.plugins)):
        for word in plugin.words[2:] if plugin.name == "forward" else ():
            if _server(word) in own_servers:
                yield f"{prefix}extra forwards to {word}, the cluster's own DNS, which would ask itself. Remove it."


def _server(word: str) -> tuple[str, int] | None:
    try:
        return dns_names.split_server(word.removeprefix("dns://"))
    except ValueError:
        return None


def _with(own: Sequence[str], theirs: Sequence[corefile_text.Entry]) -> list[str]:
    """The operator's plugin replaces its namesake. A `forward` for some zone only comes before the one for all."""
    replaced = {each.name for each in theirs if each.name != "forward" or each.words[1:2] == (".",)}
    return [*(each.text for each in theirs), *(plugin for plugin in own if plugin.split()[0] not in replaced)]


def _overlaps_cluster(content: Content, zone: str) -> bool:
    reverse = (name for each in content.ranges for name in dns_names.reverse_zones(ipaddress.ip_network(each)))
    return any(is_within(own, zone) or is_within(zone, own) for own in (content.domain, *reverse))


def _hosts(content: Content, zone: str) -> list[str]:
    entries = [f"{address} {name}" for address, name in dns_names.entries_in(zone, content.hosts)]
    # Given no file, it would also serve /etc/hosts. Given no zone, a reverse block would drop every entry.
    return [_plugin("hosts /dev/null .", [*entries, "ttl 30", "reload 0s", "fallthrough"])] if entries else []


def _kubernetes(content: Content, place: Place) -> str:
    options = [*place.access, "pods insecure", "fallthrough in-addr.arpa ip6.arpa", "ttl 30"]
    return _plugin(f"kubernetes {content.domain} in-addr.arpa ip6.arpa", options)


def _plugin(head: str, options: Sequence[str]) -> str:
    return f"{head} {{\n" + "".join(f"    {option}\n" for option in options) + "}"


def _block(zones: Sequence[str], place: Place, plugins: Sequence[str]) -> str:
    # A quoted word may go on over several lines, and must not gain spaces.
    indented = [plugin if '"' in plugin else plugin.replace("\n", "\n    ") for plugin in plugins]
    return _plugin(" ".join(f"{zone}:{place.port}" for zone in zones), indented) + "\n"
