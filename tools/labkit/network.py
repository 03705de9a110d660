"""A bridge in the lab's own namespace, and a namespace with one link to it for each host."""

from labkit.layout import NAMESPACES, Lab
from labkit.shell import attempt, call
from labkit.topology import GATEWAY, PREFIX_LENGTH, Host, Topology, address

BRIDGE = "lab0"
# While the controller is far away: its own link, and the bridge's port at the other end of that.
FAR_LINK, FAR_PORT = "far0", "far1"
# A new namespace inherits IPv4 settings from the machine.
NO_FORWARDING = ("net.ipv4.ip_forward=0", "net.ipv6.conf.all.forwarding=0")
# Firewall rules under `run` must affect the controller only, not traffic between hosts.
UNFILTERED_BRIDGE = ("net.bridge.bridge-nf-call-iptables=0", "net.bridge.bridge-nf-call-ip6tables=0")
# The gateway is the hosts' name server, so that every look-up is refused at once.
PROMPT_REFUSALS = ("net.ipv4.icmp_ratelimit=0", "net.ipv6.icmp.ratelimit=0")


def create(lab: Lab, topology: Topology) -> None:
    _add_namespace(lab.name, *NO_FORWARDING, *UNFILTERED_BRIDGE, *PROMPT_REFUSALS)
    _ip(
        lab.name,
        f"link add {BRIDGE} address {mac(GATEWAY)} type bridge mcast_snooping 0",
        *_bring_up(BRIDGE, GATEWAY, topology),
    )


def attach(lab: Lab, topology: Topology, host: Host) -> None:
    namespace = lab.name_of(host.name)
    _add_namespace(namespace, *NO_FORWARDING)
    _ip(
        lab.name,
        f"link add {host.name} type veth peer name eth0 address {mac(host.number)} netns {namespace}",
        f"link set dev {host.name} master {BRIDGE} up",
    )
    routes = [f"route add default via {gateway} dev eth0" for gateway in topology.addresses(GATEWAY)]
    _ip(namespace, *_bring_up("eth0", host.number, topology), *routes)


def add_tap(lab: Lab, host: Host) -> None:
    """A virtual machine sets its own address."""
    _ip(lab.name, f"tuntap add dev {host.name} mode tap", f"link set dev {host.name} master {BRIDGE} up")


def unplug(lab: Lab, host: str) -> None:
    attempt("ip", "-n", lab.name, "link", "delete", "dev", host)
    _forget_neighbours(lab)


def set_link(lab: Lab, host: str, state: str) -> None:
    _ip(lab.name, f"link set dev {host} {state}")
    _forget_neighbours(lab)


def move_controller_away(lab: Lab, topology: Topology) -> None:
    """It keeps both of its addresses, so open connections last. Something must then join the two taps."""
    _ip(
        lab.name,
        *(f"tuntap add dev {tap} mode tap" for tap in (FAR_LINK, FAR_PORT)),
        # The bridge would take frames for the controller itself, and answer for it.
        f"link set dev {BRIDGE} address {mac(0)} arp off",
        f"address flush dev {BRIDGE} scope global",
        f"link set dev {FAR_PORT} master {BRIDGE} arp off up",
        f"link set dev {FAR_LINK} address {mac(GATEWAY)}",
        *_bring_up(FAR_LINK, GATEWAY, topology),
    )


def move_controller_back(lab: Lab, topology: Topology) -> None:
    for tap in (FAR_LINK, FAR_PORT):
        attempt("ip", "-n", lab.name, "link", "delete", "dev", tap)
    _ip(lab.name, f"link set dev {BRIDGE} address {mac(GATEWAY)} arp on", *_bring_up(BRIDGE, GATEWAY, topology))


def remove_namespace(name: str) -> None:
    if (NAMESPACES / name).exists():
        call("ip", "netns", "delete", name)


def remove_all(lab: Lab) -> None:
    for namespace in NAMESPACES.glob(f"{lab.name}*"):
        remove_namespace(namespace.name)
    # `ip netns add` mounts this folder on itself and never undoes that.
    if NAMESPACES.exists() and not any(NAMESPACES.iterdir()):
        attempt("umount", NAMESPACES)


def _forget_neighbours(lab: Lab) -> None:
    """An unknown neighbour fails a connection in three seconds; a remembered one lets it time out."""
    attempt("ip", "-n", lab.name, "neighbour", "flush", "all")


def _add_namespace(name: str, *settings: str) -> None:
    call("ip", "netns", "add", name)
    call("nsenter", f"--net={NAMESPACES / name}", "sysctl", "--ignore", "--write", *settings)


def _bring_up(device: str, number: int, topology: Topology) -> list[str]:
    addresses = [
        f"address replace {address(number, version)}/{PREFIX_LENGTH[version]} dev {device} {'nodad' * (version == 6)}"
        for version in topology.ip_versions
    ]
    return ["link set dev lo up", *addresses, f"link set dev {device} up"]


def mac(number: int) -> str:
    """Fixed, so that neighbours' caches stay right across a reboot."""
    return f"02:00:ac:1e:00:{number:02x}"


def _ip(namespace: str, *commands: str) -> None:
    call("ip", "-n", namespace, "-batch", "-", stdin="\n".join(commands) + "\n")
