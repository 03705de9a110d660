"""NetworkPolicies by default beside Flannel and kube-proxy's nftables mode, until a node leaves."""

import pytest
from harness import flannel, policies, programs, workloads
from harness.policies import ALLOW, DENY, becomes, outcomes, targets_of

pytestmark = pytest.mark.full
LAB_OPTIONS = ("--control-plane", "1", "--workers", "1")
HOSTS = ("cp1", "w1")
INSTALL = "apt-get -qq update; apt-get -qq install -y --no-install-recommends iptables nftables ipset"


@pytest.fixture(scope="module", autouse=True)
def cluster(lab, tmp_path_factory):
    programs.release("kube_router", "2.11")
    flannel.supply(lab, tmp_path_factory.mktemp("flannel"))
    lab.ssh("w1", f"{INSTALL}; ipset create mine hash:ip")
    lab.set(proxy_mode="nftables")
    lab.play("site")
    policies.start_pods(lab, server="w1", friend="cp1", stranger="cp1")


def test_a_new_cluster_enforces_them(lab):
    targets = targets_of(lab, "server")
    becomes("open", lab, "cp1", "stranger", targets)
    assert policies.answer_to(lab, DENY) == ""
    workloads.apply(lab, DENY)
    becomes("closed", lab, "cp1", "friend", targets)
    workloads.apply(lab, ALLOW)
    becomes("open", lab, "cp1", "friend", targets)
    assert outcomes(lab, "cp1", "stranger", targets) == {"closed"}
    assert not lab.play("site").changed


def test_a_deleted_node_keeps_no_rule_and_no_set_but_its_operators(lab):
    assert policies.traces("w1")
    lab.play("delete", nodes="w1", drain_force=True)
    assert not policies.traces("w1")
    assert lab.ssh("w1", "ipset list -name") == "mine"
