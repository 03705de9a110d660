"""Flannel for a lab: its release's manifest, and images of the same names around its real programs."""

import re
import shutil
from pathlib import Path

from ansible_collections.slipway.k8s.plugins.plugin_utils.artifacts import network_releases
from labkit import debian, images

from harness import programs, workloads
from harness.inspection import portrait
from harness.lab import call, eventually

PACKAGES = (
    *("iptables", "libxtables12", "libnftnl11", "libnfnetlink0", "libnetfilter-conntrack3", "libip4tc2", "libip6tc2"),
    *("nftables", "libnftables1", "libjansson4"),
)
RULE_TOOLS = [f"{family}tables{job}" for family in ("ip", "ip6") for job in ("", "-save", "-restore")]
# What a portrait leaves out. The tables that iptables makes stay, empty.
REMAINS = """
ip -6 route; ls -d /run/flannel
ip6tables-save | grep -e ^-A -e '^:[^ ]* -'
nft list tables | grep -Ev ' (filter|nat|mangle|raw)$'
"""


def supply(lab, folder):
    """Makes it the lab's network, from a bundle that has the pinned manifest."""
    release = programs.release("flannel", "0.28")
    bundle, (location, _digest) = folder / "bundle", network_releases.pin("flannel", release.name)
    shutil.copytree(
        lab.defaults["slipway_bundle"], bundle, copy_function=lambda file, link: Path(link).symlink_to(file)
    )
    (bundle / location).parent.mkdir(parents=True)
    shutil.copy(release / "kube-flannel.yml", bundle / location)
    plugin, daemon = dict.fromkeys(re.findall(r"image: (\S+)", (bundle / location).read_text()))
    sources = debian.fetch()
    copier = {"flannel": release / "flannel", "bin/cp": sources / "unpacked/usr/bin/busybox"}
    own = {f"opt/bin/{name}": release / name for name in ("flanneld", "install-conf")}
    archives = {
        "plugin.tar": (plugin, copier),
        "daemon.tar": (daemon, {**own, **rule_tools(sources, folder / "debs")}),
    }
    for name, (image, files) in archives.items():
        (folder / name).write_bytes(images.of_files(image, files))
    all_images = [*lab.defaults["slipway_images"], *(str(folder / name) for name in archives)]
    lab.set(network="flannel", bundle=str(bundle), images=all_images)


def rule_tools(sources, unpacked):
    """Debian's iptables and nft, with all that they load."""
    for package in PACKAGES:
        (deb,) = (sources / "repository").glob(f"{package}_*.deb")
        call("dpkg-deb", "--extract", str(deb), str(unpacked))
    libraries = "usr/lib/x86_64-linux-gnu"
    loader = sources / "root" / libraries / "ld-linux-x86-64.so.2"
    files = {f"bin/{name}": unpacked / "usr/sbin/xtables-nft-multi" for name in RULE_TOOLS}
    files["bin/nft"] = unpacked / "usr/sbin/nft"
    search = f"{unpacked / libraries}:{loader.parent}"
    for program in set(files.values()):
        loaded = call(str(loader), "--library-path", search, "--list", str(program)).stdout
        files.update({f"{libraries}/{name}": Path(path) for name, path in re.findall(r"\t(lib\S+) => (/\S+)", loaded)})
    files.update({str(path.relative_to(unpacked)): path for path in (unpacked / libraries).rglob("*.so*")})
    # The match `statistic`, for a Service with several endpoints, loads it.
    files[f"{libraries}/libm.so.6"] = loader.with_name("libm.so.6")
    return {**files, "lib64/ld-linux-x86-64.so.2": loader}


def traces(lab, host):
    return portrait(lab, host) | set(lab.ssh(host, REMAINS, check=False).splitlines())


def assert_no_trace(lab, before):
    assert {host: sorted(lines ^ traces(lab, host)) for host, lines in before.items()} == {host: [] for host in before}


def addresses(lab, pod):
    return [each["ip"] for each in lab.get("pod", pod)["status"]["podIPs"]]


def answers(lab, client, target, port, server="server"):
    ask = f"printf 'GET / HTTP/1.0\\r\\n\\r\\n' | nc -w 3 {target} {port}"
    eventually(lambda: server in lab.kubectl("exec", client, "--", "sh", "-c", ask), f"{target} answers {client}", 60)


def assert_tunnelled(lab, host, client):
    """The client, on that host, reaches the pod `server` at each of its addresses, and through Flannel's interfaces."""
    for address in addresses(lab, "server"):
        answers(lab, client, address, 8080)
        assert f" dev flannel{'-v6' * (':' in address)}.1 " in lab.ssh(host, f"ip route get {address}")
    workloads.reaches(lab, client, "server")
