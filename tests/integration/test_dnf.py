"""The real dnf 4 and dnf5, each in a root of its own, against a signed repository. No lab is needed."""

import functools
import http.server
import itertools
import json
import os
import platform
import shutil
import tarfile
import threading
from urllib.parse import quote

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils.host.system import kernel_modules
from harness import rpms
from harness.rpms import spec

pytestmark = [
    pytest.mark.full,
    pytest.mark.skipif(os.geteuid() or not shutil.which("mmdebstrap"), reason="needs root and mmdebstrap"),
]
CORE_MODULES = ("overlay", "veth", "nf_tables")
MODULES = tuple(name for name in kernel_modules.KNOWN if name not in CORE_MODULES)
OLD, RUNNING, NEWEST = (f"6.12.0-{number}.el10_1.{platform.machine()}" for number in (1, 2, 3))
LIBRARY = f"iptables-libs-2-1.{platform.machine()}"
ARCHIVE = "/var/lib/slipway/packages.tar"
NODE = ["iptables", "nftables"]
# Until Slipway has had time to run into it.
HOLD_LOCK = """
python3 - "$(rpm --eval %_rpmlock_path)" <<END
import fcntl, os, sys, time
ready, told = os.pipe()
if os.fork():
    sys.exit(len(os.read(ready, 1)) - 1)
lock = open(sys.argv[1], "w")
fcntl.lockf(lock, fcntl.LOCK_EX)
os.write(told, b".")
for _ in range(300):
    if os.path.exists("/var/lib/slipway/ledger/software.json"):
        break
    time.sleep(1)
time.sleep(10)
END
"""


def kernel(release):
    build = {"release": release.removeprefix("6.12.0-").rpartition(".")[0]}
    core = (f"Provides: kernel-uname-r = {release}", "Provides: installonlypkg(kernel)")
    extra = (f"Requires: kernel-uname-r = {release}", "Provides: installonlypkg(kernel-module)")
    for name, lines, modules in (("kernel-core", core, CORE_MODULES), ("kernel-modules-extra", extra, MODULES)):
        files = [f"/usr/lib/modules/{release}/kernel/{each}.ko.xz" for each in modules]
        yield spec(name, "6.12.0", *lines, **build, files=files)


SPECS = [
    spec("sample-release", "10", "Provides: system-release(releasever) = 10", "Provides: system-release"),
    *(spec("iptables-libs", version) for version in "12"),
    # As on RHEL 10, where the condition alone would bring the newest kernel.
    spec(
        "iptables-nft",
        "2",
        "Provides: iptables",
        "Requires: iptables-libs = 2-1, (kernel-modules-extra if kernel-core)",
        "Recommends: recommended",
    ),
    spec("iptables-legacy", "2", "Provides: iptables"),
    spec("nftables", "1", "Epoch: 1", "Requires: jansson >= 1, /usr/bin/helper"),
    spec("jansson"),
    spec("a-helper-with-a-name-so-long-that-its-row-in-the-table-is-broken", files=["/usr/bin/helper"]),
    spec("recommended"),
    spec("haproxy", "1", "BuildArch: noarch", files=["%config(noreplace) /etc/haproxy.cfg"]),
    spec("own-firewall", "1", "Requires: nftables"),
    spec("old-tool", "1", "Requires: iptables-libs = 1-1"),
    *kernel(RUNNING),
    *kernel(NEWEST),
    next(kernel(OLD)),
]
HELPER = "a-helper-with-a-name-so-long-that-its-row-in-the-table-is-broken-1"
BARE = {"sample-release-10"}
INSTALLED = {*BARE, "iptables-nft-2", "iptables-libs-2", "nftables-1", "jansson-1", HELPER}


class Handler(http.server.SimpleHTTPRequestHandler):
    def translate_path(self, path):
        self.server.requests.append(path)
        # As a distribution's addresses do, this one needs the release and a variable of the host's.
        return super().translate_path(path.removeprefix("/pub/10") if path.startswith("/pub/10/") else "/nothing")

    def log_message(self, *_arguments):
        pass


@pytest.fixture(scope="module")
def server():
    folder = rpms.repository("rpms", SPECS, unsigned=[spec("unsigned")], foreign=[spec("iptables-libs", "2")])
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=folder)) as server:
        server.requests, server.folder = [], folder
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(params=rpms.ROOTS)
def new_host(request, server, tmp_path):
    numbers = itertools.count()

    def make(*packages, kernel=None):
        host = rpms.Machine(request.param, tmp_path / str(next(numbers)))
        shutil.copytree(server.folder, host.shared / "media")
        address = f"http://127.0.0.1:{server.server_port}/$contentdir/$releasever"
        host.sh(
            "mkdir -p /etc/yum.repos.d /etc/dnf/vars; cat > /etc/yum.repos.d/base.repo; rm /usr/bin/apt-get\n"
            "echo pub > /etc/dnf/vars/contentdir; cd /srv/media\n"
            f"rpm --install --nosignature {' '.join(f'{each}*' for each in ('sample-release', *packages))}",
            f"[base]\nname=base\nbaseurl={address}\ngpgcheck=1\ngpgkey=file:///srv/media/key\n",
        )
        if kernel:
            host.kernel = kernel
            index = "".join(f"kernel/{each}.ko.xz:\n" for each in (*CORE_MODULES, *MODULES))
            host.sh(f"cd /lib/modules/{kernel}; cat > modules.dep; echo kernel/unix.ko > modules.builtin", index)
        return host

    return make


def install(host, packages, **more):
    unset = dict.fromkeys(("package_files", "files", "held", "displaces", "offline"))
    params = {**unset, "packages": packages, "keep": False, "supplies": {}, "state": "present", "from_plan": True}
    return host.call("tasks.software.manage", **{**params, **more})


def succeeded(result):
    assert not result.get("failed"), result["msg"]
    return result


def clean(host):
    params = {"cluster_name": "slipway", "cluster_id": "", "node_name": "", "spare_members": False}
    return succeeded(host.call("tasks.cleanup.clean", scope="everything", **params))


def collect(host, packages, kernels=(), optional=()):
    params = {"packages": packages, "kernels": kernels, "optional": optional}
    return host.call("tasks.software.collect", handover="/srv/packages.tar", **params)


def bundled(host):
    with tarfile.open(host.shared / "packages.tar") as archive:
        return archive.getnames()


def deliver(host, source, path):
    shutil.copy(source, host.shared / "delivered")
    host.sh(f"install -D /srv/delivered /var/lib/slipway/staged/{quote(path, safe='')}")


def test_packages_are_rehearsed_installed_once_and_removed(new_host):
    host = new_host()
    assert install(host, NODE, check_mode=True)["changes"] == ["install package iptables", "install package nftables"]
    assert host.packages() == BARE
    assert succeeded(install(host, NODE))["changed"]
    assert host.packages() == INSTALLED
    assert not succeeded(install(host, NODE))["changed"]
    assert not install(host, NODE, check_mode=True)["changed"]
    assert not clean(host)["ignored_errors"]
    assert host.packages() == BARE


def test_one_transaction_is_shared_out_among_the_components_and_cleaned_up_without_them(new_host):
    host = new_host()
    needs = [{"name": name, "packages": [name], "displaces": [], "data": []} for name in NODE]
    assert len(succeeded(install(host, [], provides=needs))["changes"]) == 2
    assert host.packages() == INSTALLED
    entry = json.loads(host.sh("cat /var/lib/slipway/ledger/packages-for-iptables.json"))
    assert entry["packages"] == ["iptables-libs", "iptables-nft"]
    assert not clean(host)["ignored_errors"]
    assert host.packages() == BARE


def test_a_bundle_serves_a_host_with_an_older_library_and_no_network(new_host, server):
    connected, site = new_host("jansson", LIBRARY), new_host("iptables-libs-1")
    before = connected.packages()
    (warning,) = succeeded(collect(connected, NODE, optional=["haproxy", "python3-kubernetes"]))["warnings"]
    assert "lacks python3-kubernetes" in warning
    assert connected.packages() == before
    assert connected.sh("rpm --query --all 'gpg-pubkey*'") == ""
    expected = {*INSTALLED - BARE, "haproxy-1"}
    assert sorted(name.rpartition("-")[0] for name in bundled(connected)) == sorted(expected)

    deliver(site, connected.shared / "packages.tar", ARCHIVE)
    server.requests.clear()
    assert install(site, NODE, offline=True, check_mode=True)["changed"]
    assert site.packages() == {*BARE, "iptables-libs-1"}
    succeeded(install(site, NODE, offline=True))
    assert site.packages() == INSTALLED
    assert not succeeded(install(site, NODE, offline=True))["changed"]
    assert "Its only source is the bundle" in install(site, [*NODE, "recommended"], offline=True)["msg"]
    clean(site)
    assert site.packages() == {*BARE, "iptables-libs-2"}
    assert server.requests == []


def test_what_the_operator_has_come_to_need_or_has_configured_stays(new_host):
    host = new_host()
    succeeded(install(host, [*NODE, "haproxy"]))
    host.sh("rpm --install /srv/media/own-firewall*; echo mine > /etc/haproxy.cfg")
    result = clean(host)
    assert result["left"] == []
    (note,) = result["ignored_errors"]
    assert "haproxy" in note
    assert "needed by own-firewall" in note
    assert host.packages() == {*BARE, "own-firewall-1", "nftables-1", "jansson-1", HELPER, "haproxy-1"}


def test_a_missing_or_unsigned_package_is_neither_installed_nor_bundled(new_host):
    host = new_host()
    host.sh("printf '[main]\nstrict=0\nskip_unavailable=1\n' > /etc/dnf/dnf.conf")
    for name, words in (("absent", "No match for argument: absent"), ("unsigned", "not signed")):
        assert words in install(host, ["jansson", name])["msg"]
        assert words in collect(host, ["jansson", name])["msg"]
    assert host.packages() == BARE


def test_a_signed_index_is_used_by_a_host_that_has_not_seen_its_key(new_host):
    for work in (install, collect):
        host = new_host()
        host.sh("echo repo_gpgcheck=1 >> /etc/yum.repos.d/base.repo")
        succeeded(work(host, ["jansson"]))


def test_a_library_of_the_hosts_is_not_downgraded(new_host):
    host = new_host(LIBRARY)
    assert "It would downgrade iptables-libs" in install(host, ["old-tool"])["msg"]
    assert host.packages() == {*BARE, "iptables-libs-2"}


def test_rpms_lock_is_awaited(new_host):
    host = new_host()
    succeeded(install(host, ["jansson"], meanwhile=HOLD_LOCK))
    assert host.packages() == {*BARE, "jansson-1"}


def test_a_package_file_gets_what_it_needs_from_the_repositories(new_host, server):
    host, path = new_host(), "/var/lib/slipway/software/own.rpm"
    deliver(host, next(server.folder.glob("own-firewall*")), path)
    succeeded(install(host, [], package_files=[path]))
    assert host.packages() == {*BARE, "own-firewall-1", "nftables-1", "jansson-1", HELPER}
    assert not succeeded(install(host, [], package_files=[path]))["changed"]
    assert not succeeded(install(host, []))["ignored_errors"]
    assert host.packages() == BARE


@pytest.mark.parametrize("offline", [False, True], ids=["online", "bundle"])
def test_the_running_kernel_gets_its_modules_and_no_other_kernel_comes(new_host, offline):
    host, package = new_host(f"kernel-core-{RUNNING}", kernel=RUNNING), f"kernel-modules-extra-{RUNNING}"
    found = host.call("host.system.kernel_modules.survey")
    assert (found["package"], found["obstacle"]) == (package, "")
    assert "nft_compat" in found["names"]
    if offline:
        connected = new_host(f"kernel-core-{NEWEST}", f"kernel-modules-extra-{NEWEST}", kernel=NEWEST)
        succeeded(collect(connected, NODE, [OLD, RUNNING, NEWEST]))
        assert f"{package}.rpm" in bundled(connected)
        deliver(host, connected.shared / "packages.tar", ARCHIVE)
    succeeded(install(host, [*NODE, package], offline=offline))
    assert host.sh("rpm --query --all 'kernel*' | sort").split() == [f"kernel-core-{RUNNING}", package]
    assert host.call("host.system.kernel_modules.survey") == {}
    assert not succeeded(install(host, [*NODE, package], offline=offline))["changed"]
    clean(host)
    assert host.sh("rpm --query --all 'kernel*'") == f"kernel-core-{RUNNING}"


def test_the_modules_of_another_kernel_are_not_slipways_to_remove(new_host):
    theirs = [f"kernel-core-{RUNNING}", f"kernel-core-{NEWEST}", f"kernel-modules-extra-{NEWEST}"]
    host = new_host(*theirs, kernel=RUNNING)
    succeeded(install(host, [host.call("host.system.kernel_modules.survey")["package"]]))
    assert host.call("host.system.kernel_modules.survey") == {}
    clean(host)
    assert host.sh("rpm --query --all 'kernel*' | sort").split() == theirs


def test_the_survey_tells_why_a_kernels_modules_cannot_be_had(new_host):
    host = new_host(f"kernel-core-{OLD}", kernel=OLD)
    obstacle = host.call("host.system.kernel_modules.survey")["obstacle"]
    assert obstacle == f"dnf says: No match for argument: kernel-modules-extra-{OLD}"
    host.sh("echo gone > /etc/dnf/vars/contentdir; echo skip_if_unavailable=0 >> /etc/yum.repos.d/base.repo")
    assert "Failed to download metadata" in host.call("host.system.kernel_modules.survey")["obstacle"]
