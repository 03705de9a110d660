"""slipway_sysctls and slipway_kernel_modules, from the variable to the plan."""

import pytest
from ansible_collections.slipway.k8s.plugins.plugin_utils.settings.inventory import parse_variable
from benchkit.surveys import Site
from unit.planning.sites import EVERYONE, SERVERS, arguments, deployed, having, order, refusal, restarts, tasks_of

SWAPPINESS = {"vm.swappiness": 10}


@pytest.mark.parametrize(
    ("given", "meant"),
    [
        ({"a.b": True, "a.c": "false", "a.d": 0, "a.e": ""}, {"a.b": "1", "a.c": "0", "a.d": "0", "a.e": ""}),
        ({"a.b": [1, 2], "a.c": "1\t2"}, {"a.b": "1 2", "a.c": "1 2"}),
        ({"net/ipv4/conf/eth0.7/rp_filter": 2}, {"net.ipv4.conf.eth0/7.rp_filter": "2"}),
        ("# mine\na.b = 1 2\na.c=|/bin/x --y=z\n", {"a.b": "1 2", "a.c": "|/bin/x --y=z"}),
        ("\ufeff# mine\r\na.b = 1 2\r\n", {"a.b": "1 2"}),
        ("\ufeffa.b = 1\r\na.c = 2\r\n", {"a.b": "1", "a.c": "2"}),
        ("\ufeff", {}),
        ("a.b: x=y", {"a.b": "x=y"}),
        *((off, {}) for off in (False, "false", {}, [], "{}")),
    ],
)
def test_sysctls_are_taken_as_people_write_them(given, meant):
    assert parse_variable("slipway_sysctls", given) == meant


@pytest.mark.parametrize(
    "given",
    [
        *({name: 1} for name in ("swappiness", "net.ipv4.conf.*.rp_filter", "net/../../x", "net.//.x", "-vm.x")),
        *({"a.b": value} for value in (None, 0.5, {"c": 1}, "1\nkernel.panic = 0")),
        {"a.b": 1, "a/b": 2},
        True,
    ],
)
def test_a_bad_sysctl_is_refused(given):
    with pytest.raises(ValueError, match="it must be"):
        parse_variable("slipway_sysctls", given)


def test_modules_are_names():
    assert parse_variable("slipway_kernel_modules", "ip_vs, dm-crypt ip-vs") == ["ip_vs", "dm_crypt"]
    assert parse_variable("slipway_kernel_modules", "\ufeffip_vs\r\ndummy\r\n") == ["ip_vs", "dummy"]
    for bad in ("--remove", "ip_vs conn_tab_bits=20", "/tmp/x.ko"):
        with pytest.raises(ValueError, match="a module's name"):
            parse_variable("slipway_kernel_modules", [bad])


def test_a_cluster_without_them_gets_nothing():
    assert not any("kernel" in survey.host.ledger for survey in deployed().surveys.values())


def test_nodes_follow_a_canary_and_nothing_else_restarts():
    site = deployed()
    plan = site.plan(sysctls=SWAPPINESS)
    assert tasks_of(plan, "kernel") == [["w1"], ["cp1"], ["cp2"], ["cp3"], ["w2"]]
    assert plan.canaries == ["w1"]
    assert [probe["port"] for probe in arguments(plan, "cp1", "kernel")["serving"]][:1] == [2379]
    site.apply(plan)
    assert restarts(site.plan(sysctls={"vm.swappiness": 20})) == {name: {"kernel"} for name in EVERYONE}


def test_other_hosts_change_one_at_a_time_and_before_their_programs_start():
    site = Site.of(1, 1, kernel_modules=["dummy"])
    for name, group in (("e1", "etcd"), ("e2", "etcd"), ("e3", "etcd"), ("lb1", "loadbalance")):
        site.add(name, group)
    plan = site.plan()
    assert tasks_of(plan, "member_kernel") == [["e1"], ["e2"], ["e3"], ["lb1"]]
    steps = order(plan)
    assert steps.index("preparation") < steps.index("kernel") < steps.index("member_kernel") < steps.index("etcd")
    assert site.apply(plan).plan().host_steps == {}


def needed(plan, host, step="kernel"):
    return {name: gate["needed"] for name, gate in arguments(plan, host, step)["spared_by"].items()}


def test_a_first_deploy_sets_them_without_turns():
    plan = Site.of(3, 2, sysctls=SWAPPINESS, hardening="cis").plan()
    assert tasks_of(plan, "kernel") == [EVERYONE[:3], EVERYONE[3:]]
    assert (tasks_of(plan, "worker"), plan.turns) == ([EVERYONE], [])


@pytest.mark.parametrize("change", [{"sysctls": {"vm.swappiness": 20}}, {"sysctls": {}}, {"kernel_modules": ["dummy"]}])
def test_live_members_take_turns_if_the_others_can_spare_them(change):
    plan = deployed(3, 0).run(sysctls=SWAPPINESS).plan(**change)
    assert tasks_of(plan, "kernel") == [[name] for name in SERVERS]
    assert all(needed(plan, name) == {"etcd": 2, "kube-apiserver": 1} for name in SERVERS)


def test_hosts_that_are_no_nodes_have_that_gate_too():
    site = Site.of(1, 0)
    for name in ("e1", "e2", "e3"):
        site.add(name, "etcd")
    plan = site.run().plan(sysctls=SWAPPINESS)
    assert tasks_of(plan, "member_kernel", "turns") == [["e1"], ["e2"], ["e3"]]
    assert needed(plan, "e2", "member_kernel") == {"etcd": 2}


def test_in_a_join_they_take_turns_once_the_new_member_is_there():
    plan = deployed(3, 0).add("cp4", "control_plane").plan("join", nodes="cp4", sysctls=SWAPPINESS)
    assert tasks_of(plan, "kernel") == [["cp4"], ["cp1"], ["cp2"], ["cp3"]]
    assert tasks_of(plan, "kernel", "turns") == [["cp1"], ["cp2"], ["cp3"]]


def test_the_sysctls_of_hardening_reach_one_member_at_a_time():
    site = deployed()
    for level in ("cis", "default"):
        plan = site.plan(hardening=level)
        assert tasks_of(plan, "worker") == [["w1"], ["cp1"], ["cp2"], ["cp3"], ["w2"]]
        site.apply(plan)


def test_a_member_that_needs_a_repair_gets_them_first_and_alone():
    site = deployed()
    site.stop("cp2", "kubelet")
    site.stop("cp3", "kubelet")
    assert tasks_of(site.plan(sysctls=SWAPPINESS), "member_kernel", "prepare") == [["cp2"], ["cp3"]]


def test_with_a_dead_member_a_change_is_refused_and_a_drift_is_mended():
    site = deployed().run(sysctls=SWAPPINESS)
    site.unreachable.add("cp3")
    assert "etcd cannot spare a member while cp3 is down" in refusal(site, sysctls={"vm.swappiness": 20})
    site.change("cp1", problems={"kernel": "vm.swappiness is 60"})
    assert having(site.plan(sysctls=SWAPPINESS), "kernel") == ["cp1"]


def test_unset_they_stay_and_switched_off_they_go():
    site = deployed().add("w1", sysctls=SWAPPINESS, kernel_modules=["dummy"]).run()
    site.host_variables["w1"] = {}
    plan = site.plan()
    assert plan.host_steps == {}
    assert any(each.startswith("w1: slipway_sysctls is not set") for each in plan.warnings)
    assert arguments(site.plan(sysctls={}), "w1", "kernel")["modules"] == ["dummy"]
    plan = site.plan(sysctls=False, kernel_modules=[])
    assert (having(plan, "kernel"), plan.host_steps["w1"]["kernel"].reasons) == (["w1"], ["remove kernel"])


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        ("net.ipv4.ip_forward", False, "a node needs 1"),
        ("net.ipv4.conf.default.forwarding", 0, "a node needs 1"),
        ("vm.overcommit_memory", 2, "a node needs 1"),
        ("net.netfilter.nf_conntrack_max", 1000000, "conntrack: {maxPerCore: 0}"),
        ("net.ipv4.conf.all.route_localnet", 0, "localhostNodePorts: false"),
    ],
)
def test_a_clash_with_kubernetes_is_refused_on_nodes_only(name, value, words):
    site = deployed().add("lb1", "loadbalance")
    problem = refusal(site, sysctls={name: value})
    assert problem.startswith(f"{', '.join(EVERYONE)}: slipway_sysctls sets {name} to ") and words in problem


def test_what_agrees_with_kubernetes_is_taken():
    sysctls = {"net.ipv4.ip_forward": True, "net.netfilter.nf_conntrack_max": 1000000}
    assert having(deployed().plan(sysctls=sysctls, kube_proxy_config={"conntrack": {"maxPerCore": 0}}), "kernel")


def test_what_the_kernel_lacks_is_refused_unless_the_run_may_bring_it():
    site = deployed().add("w1", sysctls={"vm.typo": 1})
    site.change("w1", requested={"sysctls": {"vm.typo": None}, "modules": {"zfs": "loadable", "zsf": "missing"}})
    assert refusal(site).startswith("w1: slipway_sysctls has vm.typo, which the kernel lacks.")
    assert refusal(site, kernel_modules=["zsf"]).startswith("w1: slipway_kernel_modules has zsf, which the kernel")
    assert having(site.plan(kernel_modules=["zfs"]), "kernel")
    assert having(site.plan(kernel_modules=["zsf"], software=[{"type": "repo", "name": "zsf-dkms"}]), "kernel")


def test_too_few_numbers_are_refused_and_a_later_file_is_named():
    site, name = deployed(), "net.ipv4.tcp_rmem"
    site.change("w1", requested={"sysctls": {name: "1\t2\t3"}, "later_sysctls": {name: ["/etc/sysctl.conf", "7 8 9"]}})
    assert "takes 3 number(s)" in refusal(site, sysctls={name: "4 5"})
    warnings = site.plan(sysctls={name: [4, 5, 6]}).warnings
    assert any(each.startswith(f"w1: /etc/sysctl.conf sets {name} to 7 8 9.") for each in warnings)
