"""NetworkPolicies on a dual stack: from a bundle without kube-router, to enforcing them, and back."""

import json
import re
import shlex
import shutil

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils.components import worker
from harness import hubs, mirrors, policies, programs, workloads
from harness.lab import OUTPUT, eventually, restarted
from harness.policies import ALLOW, DENY, answer_to, becomes, outcomes, policy, targets_of

pytestmark = pytest.mark.full
LAB_OPTIONS = ("--control-plane", "1", "--workers", "1", "--ip-family", "dual")
HOSTS = ("cp1", "w1")
NODE_PORT = 30080
NO_EFFECT = "This NetworkPolicy has no effect"
INSTALL = "apt-get -qq update; apt-get -qq install -y --no-install-recommends iptables ipset"
OPERATORS = """
ipset create KUBE-mine hash:ip; iptables -N KUBE-ROUTER-MINE
iptables -A KUBE-ROUTER-MINE -m set --match-set KUBE-mine src -m comment --comment ' -j KUBE-ROUTER-INPUT' -j RETURN
"""
CUT = """
[Unit]
Before=yurthub.service kubelet.service kube-router.service
[Service]
Type=oneshot
ExecStart=nft 'table inet cut { chain out { type filter hook output priority 0; ip daddr %s drop; }; }'
[Install]
WantedBy=multi-user.target
"""


@pytest.fixture(scope="module", autouse=True)
def cluster(lab, tmp_path_factory):
    programs.release("kube_router", "2.11")
    folder = tmp_path_factory.mktemp("policy")
    older, newer = (mirrors.copy_of_releases(lab, folder / name) for name in ("older", "newer"))
    shutil.rmtree(older / "github.com/cloudnativelabs")
    mirrors.add_yurthub(newer, hubs.program(["w1"]))
    for host in HOSTS:
        lab.ssh(host, INSTALL)
    first = lab.play("site", bundle=str(older))
    lab.set(bundle=str(newer))
    policies.start_pods(lab, server="w1", friend="cp1", stranger="cp1", nearfriend="w1", nearstranger="w1")
    ports = [{"port": 80, "targetPort": 8080, "nodePort": NODE_PORT}]
    lab.kubectl("patch", "service", "server", "--patch", json.dumps({"spec": {"type": "NodePort", "ports": ports}}))
    return first


def assert_only_friends_get_in(lab):
    def holds():
        targets = targets_of(lab, "server")
        assert len(targets) == 3
        asking = {"friend": "cp1", "nearfriend": "w1", "stranger": "cp1", "nearstranger": "w1"}
        seen = [outcomes(lab, host, pod, targets) for pod, host in asking.items()]
        assert seen == [{"open"}, {"open"}, {"closed"}, {"closed"}]
        assert outcomes(lab, "cp1", None, [f"{lab.address('w1')}:{NODE_PORT}"]) == {"closed"}
        return True

    eventually(holds, "only the friends reach the server")


def test_an_older_bundle_deploys_and_all_say_that_nothing_enforces(lab, cluster):
    assert "slipway_bundle lacks kube-router" in cluster.text
    eventually(lambda: NO_EFFECT in answer_to(lab, DENY), "the API warns")
    workloads.apply(lab, DENY, policy("closed", "kube-system", policyTypes=["Ingress", "Egress"]))
    becomes("open", lab, "cp1", "stranger", targets_of(lab, "server"))
    becomes("open", lab, "cp1", None, [f"{lab.address('w1')}:{NODE_PORT}"])
    lab.attempt("status")
    assert "no NetworkPolicy is enforced there" in str(json.loads((OUTPUT / "status.json").read_text())["warnings"])


def test_a_cluster_that_holds_policies_is_asked_first(lab):
    saying = ["Nothing was changed", "default/deny, kube-system/closed", "slipway_network_policy to true or false"]
    assert not lab.fail("site", saying=saying).changed
    assert not policies.traces("w1")


def test_a_default_deny_stops_traffic_between_nodes_and_an_allow_rule_restores_it(lab):
    before = lab.pids(*HOSTS)
    assert "prove cp1, w1 with a pod" in lab.play("site", network_policy=True).text
    assert not {unit for _host, unit in restarted(before, lab.pids(*HOSTS))}
    assert outcomes(lab, "cp1", "friend", targets_of(lab, "server")) == {"closed"}
    assert [each["metadata"]["name"] for each in lab.get("netpol", "--namespace=kube-system")["items"]] == ["closed"]
    assert "kube-router" not in lab.ssh("w1", "ss --listening --tcp --udp --processes")
    workloads.apply(lab, ALLOW)
    assert_only_friends_get_in(lab)
    assert answer_to(lab, policy("another")) == ""


def test_the_manuals_rule_lets_a_pod_without_egress_resolve_names(lab):
    def resolves():
        lookup = ["exec", "stranger", "--", "timeout", "3", "nslookup", "-type=a", "server.default.svc.cluster.local"]
        return "Name:" in lab.run("kubectl", *lookup, check=False).stdout

    assert resolves()
    workloads.apply(lab, policy("mute", podSelector={"matchLabels": {"app": "stranger"}}, policyTypes=["Egress"]))
    eventually(lambda: not resolves(), "DNS is denied", 30)
    workloads.apply(lab, policies.from_the_manual("allow-dns"))
    eventually(resolves, "DNS is allowed", 30)
    lab.kubectl("delete", "netpol", "mute", "allow-dns")


def test_both_hold_after_a_reboot_and_a_run_without_the_variable_changes_nothing(lab):
    lab.power("reboot", *HOSTS)
    assert_only_friends_get_in(lab)
    assert not lab.play("site").changed


def test_the_chains_that_kube_proxy_jumps_to_are_there_before_kube_router_starts(lab):
    jumps = lab.ssh("w1", "for hook in INPUT FORWARD OUTPUT; do iptables -S $hook; done")
    needed = set(re.findall(r"-j (KUBE-(?!ROUTER)\S+)", jumps))
    making = shlex.join(["sh", "-c", worker.MAKE_CHAINS, *worker.FILTER_CHAINS])
    made = lab.ssh("w1", f"unshare --net sh -c {shlex.quote(f'{making}; iptables -S')}")
    assert needed and needed == set(re.findall(r"-N (\S+)", made))
    assert "KUBE-$" in lab.ssh("w1", "systemctl show --property=ExecStartPre kube-proxy")
    assert "kube-proxy.service" in lab.ssh("w1", "systemctl show --property=After kube-router")


def test_a_bad_flag_is_rolled_back_on_the_first_node_while_the_rules_hold(lab):
    before = lab.pids(*HOSTS)
    lab.fail("site", saying="kube-router was rolled back", kube_router_args={"no-such-flag": 1})
    assert restarted(before, lab.pids(*HOSTS)) == {("w1", "kube-router")}
    assert_only_friends_get_in(lab)


@hubs.needs_real
def test_they_hold_on_an_edge_node_that_boots_offline(lab):
    lab.play("convert", nodes="w1")
    targets = targets_of(lab, "server")
    eventually(lambda: lab.ssh("w1", "grep -c KUBE-POD-FW /var/lib/slipway/policy-rules.json"), "the rules are kept")
    lab.ssh("w1", "cat > /etc/systemd/system/cut.service; systemctl enable cut", stdin=CUT % lab.address("cp1"))
    lab.power("reboot", "w1")
    try:
        becomes("open", lab, "w1", "nearfriend", targets, 180)
        becomes("closed", lab, "w1", "nearstranger", targets)
        assert "SLIPWAY-WAITING" in lab.ssh("w1", "iptables -S"), "kube-router must not have reached the API"
        from_outside = ["python3", "-", f"{lab.address('w1')}:{NODE_PORT}"]
        eventually(lambda: lab.run(*from_outside, stdin=policies.ASK).stdout == "closed\n", "the node port", 15)
    finally:
        lab.ssh("w1", "systemctl disable cut; nft delete table inet cut")
    eventually(lambda: "SLIPWAY" not in lab.ssh("w1", "iptables -S; ip6tables -S"), "kube-router takes over")
    assert_only_friends_get_in(lab)


def test_false_removes_its_rules_and_no_others_and_stays_when_unset(lab):
    lab.ssh("w1", "bash -se", stdin=OPERATORS)
    lab.play("site", network_policy=False)
    assert (policies.traces("cp1"), len(left := policies.traces("w1"))) == ([], 3), left
    assert all("mine" in line.lower() for line in left)
    becomes("open", lab, "cp1", "stranger", targets_of(lab, "server"))
    eventually(lambda: NO_EFFECT in answer_to(lab, policy("another")), "the API warns")
    run = lab.play("site")
    assert not run.changed and "slipway_network_policy is not set, so it stays as it is" in run.text
