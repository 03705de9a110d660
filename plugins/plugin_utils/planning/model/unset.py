"""What a host has by a variable that is no longer set. It stays: only a value that says so removes it."""

from __future__ import annotations

from collections.abc import Iterator

from ....module_utils import layout, pod_networks
from ....module_utils.components import open_ports, runtime
from ....module_utils.components.pieces import registries
from ....module_utils.host.reconcile.named_files import FILES, SOFTWARE
from ...settings.inventory import listing
from . import backup_policy
from .cluster import Cluster, Host


def software(cluster: Cluster, host: Host) -> list[str]:
    entry = None if "software" in cluster.given else host.seen.host.ledger.get(SOFTWARE)
    own = sorted({*entry.needs_packages, *entry.files}) if entry else []
    return [*own, *(["its images"] if has_software_images(cluster, host) else [])]


def files(_cluster: Cluster, host: Host) -> list[str]:
    return [] if "files" in host.given else _files_of(host, FILES)


def has_software_images(cluster: Cluster, host: Host) -> bool:
    entry = None if "software" in cluster.given else host.seen.host.ledger.get("images")
    return entry is not None and runtime.FROM_SOFTWARE in entry.files


def images(cluster: Cluster, host: Host) -> tuple[list[str], list[str]]:
    """The archives, and the images in them. The host does not know by which variable it got each."""
    entry = host.seen.host.ledger.get("images")
    is_told = {"software", "bundle"} & cluster.given or "images" in host.given
    if entry is None or (is_told and not software(cluster, host)):
        return [], []
    archives = [path for path in _files_of(host, "images") if path.startswith(f"{layout.IMAGE_DIR}/")]
    is_whole = len(archives) == sum(path.startswith(f"{layout.IMAGE_DIR}/") for path in entry.files)
    return archives, [name for probe in entry.probes for name in probe["words"] if is_whole]


def registry_files(cluster: Cluster, host: Host) -> list[str]:
    owned = [] if "registries" in cluster.given else _files_of(host, "containerd")
    return [path for path in owned if path.startswith(f"{registries.HOSTS_DIR}/") or path == runtime.LOGINS]


def ports(cluster: Cluster, host: Host) -> list[str]:
    """Those that are open, and that nothing of Slipway's listens on."""
    observed = host.seen.host
    opened = {port for name in open_ports.NAMES for port in observed.settings.get(name, {}).get("ports", "").split()}
    if "open_ports" in cluster.given or not opened:
        return []
    own = {f"{port['number']}/{port['protocol']}" for entry in observed.ledger.values() for port in entry.ports}
    return sorted(opened - own - set(pod_networks.peer_ports(cluster.settings.network)))


def schedule(cluster: Cluster, host: Host) -> list[str]:
    kept = (
        "" if "backup_schedule" in cluster.given or not host.seen.backup_policy else backup_policy.of(cluster).schedule
    )
    return [] if kept in ("", backup_policy.DEFAULT_SCHEDULE) else [f"the schedule `{kept}` of the backups"]


def command(cluster: Cluster, host: Host) -> list[str]:
    stays = "backup_command" not in cluster.given and host.seen.backup_policy and backup_policy.of(cluster).command
    return ["the command after each backup"] if stays else []


def passphrase(cluster: Cluster, host: Host) -> list[str]:
    stays = not cluster.settings.backup_passphrase and host.seen.backup_policy and backup_policy.of(cluster).encrypted
    return ["the encryption of the backups"] if stays else []


def _files_of(host: Host, component: str) -> list[str]:
    observed = host.seen.host
    entry = observed.ledger.get(component)
    return sorted(path for path in entry.files if path in observed.files) if entry else []


# Variable -> what stays on a host, and how to remove that.
STAYING = {
    "software": (software, "Set it to [] to remove them"),
    "files": (files, "Set it to [] to remove them"),
    "registries": (registry_files, "Set it to {} to remove them"),
    "open_ports": (ports, "Set it to {} to close them"),
    "backup_schedule": (schedule, "Set it to a time, or to `never`"),
    "backup_command": (command, "Set it to [] to remove that"),
    "backup_passphrase": (passphrase, "For plain backups, run once with slipway_backup_schedule set to `never`"),
}


def warnings(cluster: Cluster) -> Iterator[str]:
    for variable, (staying, way) in STAYING.items():
        found = {host.name: items for host in cluster.surveyed if host.selected and (items := staying(cluster, host))}
        if found:
            named = listing({item for each in found.values() for item in each})
            yield f"{listing(found)}: slipway_{variable} is not set, so these stay as they are: {named}. {way}."


def refusals(cluster: Cluster, host: Host) -> Iterator[str]:
    if runtime.LOGINS in registry_files(cluster, host) and (old := host.seen.version_of("containerd")):
        new = cluster.version_on(host, "containerd")
        if registries.images_plugin(old) != registries.images_plugin(new):
            yield (
                f"{host.name}: slipway_registries is not set, so its files stay as they are, and containerd {new} "
                "would ignore its logins. Set it again, or to {} to remove them."
            )
    # The certificates and every node's settings follow from the virtual address, so it cannot just stay.
    if "keepalived" in host.seen.host.ledger and "virtual_ip" not in cluster.given:
        yield (
            f"{host.name}: it keeps a virtual address, which clients may use, but slipway_virtual_ip is not set. "
            "Set it again, or to `none` to take the address away."
        )
