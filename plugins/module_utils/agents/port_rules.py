"""Who may use a port, as nftables rules. They only refuse and divert, so the operator's firewall still has its say."""

from __future__ import annotations

import ipaddress
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

# Root on this host; any process or pod on it; those, and the cluster's other nodes and pods.
ROOT, HOST, CLUSTER = "root", "host", "cluster"
# The kinds of link by which a pod's packets reach its own node.
POD_LINKS = ("veth", "netkit", "bridge", "openvswitch")
Json = dict[str, Any]


@dataclass
class Rules:
    # Each is {"number", "protocol", "address", "users"}.
    ports: list[Json] = field(default_factory=list)
    # Likewise, for pods' addresses.
    forwarded: list[Json] = field(default_factory=list)
    # Service addresses that no other machine may reach through this one, where it would get this one's address.
    services: list[str] = field(default_factory=list)
    # Each is {"address", "number", "protocol", "to"}, and may spare this host: "but_root", "from_afar".
    diversions: list[Json] = field(default_factory=list)

    def text(self, members: Iterable[str], outer_links: Collection[str]) -> str:
        names = ", ".join(f'"{name}"' for name in sorted(outer_links))
        inner = f"iifname != {{ {names} }} " if names else ""
        from_pods = [f'{inner}meta iifkind "{kind}" accept' for kind in POD_LINKS]
        from_members = [f"{source} accept" for source in _sources(members)]
        roots = [port for port in self.ports if port["users"] == ROOT]
        chains = {
            ROOT: ["meta l4proto tcp reject with tcp reset", "drop"],
            HOST: [*from_pods, f"goto {ROOT}"],
            CLUSTER: [*from_members, f"goto {HOST}"],
            # Older kernels cannot reject before routing.
            "service": [*from_members, *from_pods, "drop"],
            # Ahead of all NAT. kube-proxy has the kernel route 127.0.0.0/8, and a reload takes its own rule for that.
            "prerouting": [
                "type filter hook prerouting priority -300",
                "iif lo accept",
                "ip daddr 127.0.0.0/8 drop",
                *(f"{_family(address)} daddr {address} goto service" for address in self.services),
            ],
            "input": ["type filter hook input priority -10", "iif lo accept", *map(_entry, self.ports)],
        }
        if self.forwarded:
            chains["forward"] = ["type filter hook forward priority -10", *map(_entry, self.forwarded)]
        if roots:
            own = [rule for port in roots for rule in _for_root(port)]
            chains["output"] = ["type filter hook output priority -10", "oif != lo accept", *own]
        # Ahead of kube-proxy's rules, whichever of the two starts first.
        for hook in ("prerouting", "output") if self.diversions else ():
            own = [_diversion(each, hook) for each in self.diversions if hook != "output" or not each.get("from_afar")]
            chains[f"divert-{hook}"] = [f"type nat hook {hook} priority -130", *own]
        return "".join(f"chain {name} {{\n" + "\n".join(rules) + "\n}\n" for name, rules in chains.items())


def outer_links(links: list[Json], own_address: str) -> list[str]:
    """Those in `ip -json address`, each with its `kind`, that are of a pod's kind, and yet lead to other machines."""

    def kind(link: Json) -> str:
        return str(link["kind"])

    def is_outer(link: Json) -> bool:
        addresses = [each for each in link.get("addr_info", []) if each.get("scope") == "global"]
        on_a_subnet = any(each["prefixlen"] not in (32, 128) for each in addresses)
        ports = (each for each in links if each.get("master") == link["ifname"])
        return (
            any(each["local"] == own_address for each in addresses)
            or (kind(link) == "veth" and on_a_subnet)
            or any(kind(each) not in ("veth", "dummy") for each in ports)
        )

    return [link["ifname"] for link in links if kind(link) in POD_LINKS and is_outer(link)]


def _family(address: str) -> str:
    return "ip6" if ":" in address else "ip"


def _match(port: Json, side: str = "d") -> str:
    address = f"{_family(port['address'])} {side}addr {port['address']} " if port["address"] else ""
    return f"{address}{port['protocol']} {side}port {port['number']}"


def _entry(port: Json) -> str:
    return f"{_match(port)} goto {port['users']}"


def _for_root(port: Json) -> list[str]:
    """A SYN cookie, or a packet of a closed socket, has no user. So no handshake passes unless it is surely root's."""
    # Also the answers: whoever takes the port while its program is down could tell the kubelet what to run.
    return [
        f"{_match(port, side)} {rule}"
        for side, refusal in (("d", f"goto {ROOT}"), ("s", "drop"))
        for rule in ("meta skuid 0 accept", f"meta skuid != 0 {refusal}", f"tcp flags & syn == syn {refusal}")
    ]


def _diversion(diversion: Json, hook: str) -> str:
    user = " meta skuid != 0" if hook == "output" and diversion.get("but_root") else ""
    arriving = "iif != lo " if hook == "prerouting" else ""
    return f"{arriving}{_match(diversion)}{user} dnat {_family(diversion['address'])} to {diversion['to']}"


def _sources(members: Iterable[str]) -> Iterator[str]:
    networks: list[Any] = [ipaddress.ip_network(each, strict=False) for each in members]
    for family, version in (("ip", 4), ("ip6", 6)):
        if own := list(ipaddress.collapse_addresses(each for each in networks if each.version == version)):
            yield f"{family} saddr {{ {', '.join(map(str, own))} }}"
