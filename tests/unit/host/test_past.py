"""What the survey finds of a host's past, in folders that stand for the host's."""

import json
import os
from pathlib import Path

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils.agents import routes
from ansible_collections.slipway.k8s.plugins.module_utils.deadline import Deadline
from ansible_collections.slipway.k8s.plugins.module_utils.errors import SlipwayError
from ansible_collections.slipway.k8s.plugins.module_utils.host.inspection import (
    drop_ins,
    facts,
    leftovers,
    packet_filters,
    places,
)
from ansible_collections.slipway.k8s.plugins.module_utils.host.system import kernel, mounts


@pytest.fixture
def put(tmp_path):
    def write(name, text=""):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return str(path)

    return write


def faults(tmp_path):
    found = drop_ins.faults([str(tmp_path / "etc"), str(tmp_path / "usr")])
    return {unit: [each["fault"] for each in own] for unit, own in found.items()}


@pytest.mark.parametrize(
    ("unit", "lines", "words"),
    [
        ("kubelet", "ExecStart=\nExecStart=/usr/bin/kubelet \\\n --token=secret", "sets ExecStart"),
        ("kubelet", "ExecStartPre=", "clears ExecStartPre"),
        ("kubelet", "ExecStartPre=+/opt/agent/gone now", "needs /opt/agent/gone"),
        ("kubelet", "EnvironmentFile=/etc/gone.env", "needs /etc/gone.env"),
        ("kubelet", "Requires=network.target docker.service", "requires docker.service"),
        ("etcd", "User=store", "sets User"),
        ("coredns", "PrivateNetwork=yes", "sets PrivateNetwork"),
        ("coredns", "DynamicUser=True", "sets DynamicUser"),
        ("containerd", "KillMode=mixed", "sets KillMode"),
    ],
)
def test_a_drop_in_that_breaks_a_unit_is_found_once(tmp_path, put, unit, lines, words):
    put(f"usr/{unit}.service.d/10-old.conf", f"[Service]\n{lines}\n")
    (fault,) = faults(tmp_path)[unit]
    assert words in fault
    assert "secret" not in fault


def test_harmless_drop_ins_are_no_faults(tmp_path, put):
    lines = [
        *("# ExecStart=/bin/old", "Environment=HTTP_PROXY=http://proxy", "EnvironmentFile=-/etc/gone", "User=root"),
        *("ExecStartPre=-/opt/gone", "ExecStartPost=/bin/sh -c true", "PrivateNetwork=no", "KillMode=mixed"),
        "Requires=containerd.service own.service data.mount",
    ]
    put("etc/kubelet.service.d/own.conf", "\n".join(lines))
    put("etc/kubelet.service.d/old.conf.bak", "ExecStart=")
    put("etc/docker.service.d/x.conf", "ExecStart=")
    put("usr/own.service")
    assert faults(tmp_path) == {}


def test_drop_ins_apply_by_the_start_of_a_name_and_to_all_services(tmp_path, put):
    put("etc/kube-.service.d/user.conf", "User=kube")
    assert set(faults(tmp_path)) == {
        f"kube-{name}" for name in ("apiserver", "controller-manager", "proxy", "router", "scheduler")
    }
    put("usr/service.d/all.conf", "RootDirectory=/jail")
    assert set(faults(tmp_path)) == set(drop_ins.UNITS)


def test_a_drop_in_that_is_hidden_or_undone_is_no_fault(tmp_path, put):
    put("usr/kubelet.service.d/10-kubeadm.conf", "ExecStart=")
    put("usr/kubelet.service.d/20-user.conf", "User=kube")
    folder = Path(put("etc/kubelet.service.d/30-user.conf", "User=root")).parent
    (folder / "10-kubeadm.conf").symlink_to(os.devnull)
    assert faults(tmp_path) == {}


def test_only_a_mask_that_comes_first_counts(tmp_path, put):
    Path(put("usr/other")).with_name("etcd.service").symlink_to(os.devnull)
    assert faults(tmp_path) == {"etcd": ["masks it"]}
    put("etc/etcd.service")
    assert faults(tmp_path) == {}


def test_another_kubernetes_counts_while_it_is_enabled(tmp_path, put):
    put("etc/k3s-agent.service")
    put("etc/multi-user.target.wants/k3s.service")
    assert drop_ins.enabled_rivals([str(tmp_path / "etc")]) == ["k3s"]


def test_only_settings_that_are_applied_after_slipways_are_reported(tmp_path, put):
    put("etc/sysctl.d/99-sysctl.conf", "net.ipv4.ip_forward=0")
    put("usr/lib/sysctl.d/zzz.conf", "net.ipv6.conf.all.forwarding = 0")
    put("etc/sysctl.d/zzz.conf", "# net.ipv6.conf.all.forwarding = 0\nnet.core.somaxconn = 1")
    ufw = put("etc/ufw/sysctl.conf", "net/ipv4/ip_forward=0\n")
    assert kernel.later_settings(False, str(tmp_path)) == {}
    assert kernel.later_settings(True, str(tmp_path)) == {"net.ipv4.ip_forward": [ufw, "0"]}
    last = put("etc/sysctl.conf", "net.ipv4.ip_forward = 1\n-net.ipv4.ip_forward = 0\n")
    assert kernel.later_settings(False, str(tmp_path)) == {"net.ipv4.ip_forward": [last, "0"]}


def test_a_module_that_a_baseline_bars_counts_unless_it_is_built_in(tmp_path, put):
    path = put(
        "etc/modprobe.d/cis.conf", "install cramfs /bin/false\ninstall overlay /bin/false\nblacklist br_netfilter"
    )
    assert kernel.barred_modules(str(tmp_path)) == {"overlay": path}
    put("proc/filesystems", "nodev\toverlay\n")
    assert kernel.barred_modules(str(tmp_path)) == {}
    put("sys/module/overlay/initstate", "live\n")
    assert kernel.barred_modules(str(tmp_path)) == {"overlay": path}


def test_network_configurations_are_listed_as_a_runtime_reads_them(tmp_path, put):
    put("bin/portmap")
    put("net/10-a.conflist", json.dumps({"plugins": [{"type": "calico"}, {"type": "portmap"}]}))
    put("net/05-b.conf", "[")
    put("net/20-c.json", json.dumps({"type": "portmap"}))
    put("net/calico-kubeconfig", "{}")
    found = leftovers.network_configs(str(tmp_path / "net"), str(tmp_path / "bin"))
    assert [(each["plugins"], each["missing"]) for each in found] == [
        ([], []),
        (["calico", "portmap"], ["calico"]),
        (["portmap"], []),
    ]


@pytest.mark.parametrize(
    ("text", "lacks"),
    [
        ('disabled_plugins = ["cri"]', True),
        ("disabled_plugins = [\n 'zfs',\n 'io.containerd.grpc.v1.cri']", True),
        ('#disabled_plugins = ["cri"]', False),
        ('disabled_plugins = []\nrequired_plugins = ["cri"]', False),
    ],
)
def test_dockers_containerd_is_known_by_its_configuration(put, text, lacks):
    assert leftovers.runtime_lacks_cri(put("config.toml", text)) is lacks


def test_running_containers_that_are_no_pods_are_guests(tmp_path, put):
    put("k8s.io/pod/config.json")
    put("moby/database/config.json")
    (tmp_path / "default").mkdir()
    assert leftovers.runtime_guests(str(tmp_path), str(tmp_path / "none")) == ["moby"]


def test_the_reported_rules_do_not_grow_with_the_cluster():
    own = [":FORWARD DROP", "-A FORWARD -j cali-FORWARD", "-A FORWARD -j REJECT"]
    clusters = [":KUBE-SERVICES - [0:0]", "-A FORWARD -j KUBE-SERVICES", *["-A KUBE-SERVICES -j REJECT"] * 1000]
    clusters += ["-A cali-FORWARD -j DROP"] * 1000
    assert packet_filters.operators_lines("\n".join([f"{own[0]} [7:9]", *clusters, *own[1:]])) == own
    assert packet_filters.operators_lines("\n".join([":FORWARD ACCEPT [0:0]", *clusters])) == []


def test_pods_are_accepted_just_before_the_rule_that_refuses_all():
    ours = "-A FORWARD -s 10.244.0.0/16 -m comment --comment slipway -j ACCEPT"
    narrow = ["-P FORWARD DROP", "-A FORWARD -d 192.0.2.0/24 -j DROP"]
    reject = '-A FORWARD -m comment --comment "all else" -j REJECT --reject-with icmp-host-prohibited'
    assert routes.barrier("\n".join([*narrow, ours])) == (None, False)
    assert routes.barrier("\n".join([*narrow, ours, reject])) == (3, False)
    assert routes.barrier("\n".join([*narrow, reject, ours])) == (2, True)


def test_a_folder_to_come_is_judged_by_the_nearest_that_is_there(tmp_path, put):
    table = {"/": "ext4", str(tmp_path): "tmpfs"}
    place = places.describe(str(tmp_path / "cni/bin"), table)
    assert (place["mount"], place["obstacle"]) == (str(tmp_path), "")
    assert f"{put('cni')} is not a folder" in places.describe(str(tmp_path / "cni/bin"), table)["obstacle"]


def test_a_data_folder_that_is_a_link_to_a_shared_one_is_not_emptied(tmp_path, put, monkeypatch):
    precious = put("shared/photos")
    monkeypatch.setattr(mounts, "SHARED", (str(tmp_path / "shared"),))
    (tmp_path / "containerd").symlink_to(tmp_path / "shared")
    with pytest.raises(SlipwayError, match="which others may use too"):
        mounts.remove_directory(str(tmp_path / "containerd"))
    assert os.path.exists(precious)


def test_a_name_that_is_not_utf8_does_not_spoil_the_answer(tmp_path, put):
    put(os.fsdecode(b"caf\xe9.conf"))
    found = facts.findings({"network_configs": lambda: leftovers.network_configs(str(tmp_path))})
    assert found["network_configs"][0]["path"] == f"{tmp_path}/caf?.conf"


def test_what_cannot_be_read_costs_only_its_own_finding(tmp_path, put):
    (tmp_path / "etc/sysctl.conf").mkdir(parents=True)
    looks = {"later_sysctls": lambda: kernel.later_settings(False, str(tmp_path)), "rivals": lambda: ["k3s"]}
    assert facts.findings(looks) == {"rivals": ["k3s"]}


def test_only_a_newline_ends_a_mount():
    assert mounts.parse("1 0 8:1 / /media/a\u2028b\rc rw - vfat /dev/sda1 rw\n") == ["/media/a\u2028b\rc"]


def test_nothing_on_a_network_file_system_is_looked_at(monkeypatch):
    table = {"/": "ext4", "/nas": "nfs4", "/nas/cache": "tmpfs"}
    monkeypatch.setattr(mounts, "types", lambda: table)
    monkeypatch.setattr(places, "links_in", lambda _folder: {"/share": "/nas/share", "/near": "/usr"})
    asked = []
    monkeypatch.setattr(os.path, "isdir", lambda path, real=os.path.isdir: asked.append(path) or real(path))
    places.survey()
    assert "/near" in asked
    assert not {"/share", "/nas", "/nas/cache"} & set(asked)


def test_links_are_read_without_following_them(tmp_path, put):
    put("file")
    (tmp_path / "share").symlink_to("nas/share")
    assert places.links_in(str(tmp_path)) == {f"{tmp_path}/share": f"{tmp_path}/nas/share"}


def test_dockers_policy_is_not_judged_again_in_a_table_that_nft_shares(monkeypatch):
    where = {"family": "ip", "table": "filter", "type": "filter"}
    chains = [
        {"chain": {**where, "name": "FORWARD", "hook": "forward", "policy": "drop"}},
        {"chain": {**where, "name": "input", "hook": "input", "policy": "accept"}},
    ]
    outputs = {"nft": json.dumps({"nftables": chains}), "iptables-nft-save": "*filter\n:FORWARD DROP [0:0]\n"}
    monkeypatch.setattr(packet_filters, "_output", lambda command, _deadline: outputs.get(command[0], ""))
    found = packet_filters.survey(Deadline(60))
    assert [each["chain"].get("hook") for each in found["nftables"]] == [None, "input"]


def test_listing_rules_leaves_time_for_the_rest_of_the_survey(monkeypatch):
    allowed = []
    monkeypatch.setattr(packet_filters, "_output", lambda _command, own: allowed.append(own.remaining()) or "")
    packet_filters.survey(Deadline(6))
    assert max(allowed) <= 3
