"""Telling kube-router's rules from all others, and what an edge node makes of them after a boot."""

from ansible_collections.slipway.k8s.plugins.module_utils.agents import policy_memory
from ansible_collections.slipway.k8s.plugins.module_utils.agents.policy_rules import HOOKS, WAITING, Rules

POD, POLICY = "KUBE-POD-FW-AAAAAAAAAAAAAAAA", "KUBE-NWPLCY-BBBBBBBBBBBBBBBB"
TOP = [f"KUBE-ROUTER-{hook}" for hook in HOOKS]
JUMPS = [f'-A {hook} -m comment --comment "kube-router netpol" -j KUBE-ROUTER-{hook}' for hook in HOOKS]
WITHIN = [f"-A KUBE-ROUTER-FORWARD -d 10.244.1.2/32 -j {POD}", f"-A {POD} -j {POLICY}", f"-A {POD} -j REJECT"]
OTHERS = [
    "-A FORWARD -j KUBE-FORWARD",
    "-A KUBE-FORWARD -j ACCEPT",
    '-A INPUT -m comment --comment "not -j KUBE-ROUTER-INPUT"',
    "-A KUBE-ROUTER-SERVICES -j DROP",
]


def table(*rules, chains=(*TOP, POD, POLICY)):
    declared = [f":{name} - [0:0]" for name in ("KUBE-FORWARD", "KUBE-ROUTER-SERVICES", *chains)]
    return Rules.of("\n".join(["*filter", ":INPUT DROP [0:0]", *declared, *rules, "COMMIT", ""]))


def test_only_its_own_chains_and_the_jumps_to_them_are_removed():
    chains = [*TOP, POD, POLICY]
    assert table(*OTHERS, *JUMPS, *WITHIN).removal() == [
        *(line.replace("-A", "-D", 1) for line in JUMPS),
        *(f"{verb} {chain}" for verb in ("-F", "-X") for chain in chains),
    ]
    assert table(*OTHERS, chains=()).removal() == []


def test_rules_are_current_once_it_has_written_them_and_until_a_flush():
    assert table(*JUMPS, *WITHIN).are_current
    assert not table(*JUMPS, *WITHIN, chains=(*TOP, POD, POLICY, WAITING)).are_current
    assert not table(*JUMPS[:2], *WITHIN).are_current
    assert not table().are_current
    assert table(OTHERS[0], *JUMPS, *OTHERS[1:]).leading == ["INPUT", "OUTPUT"]


def test_only_a_node_with_an_isolated_pod_has_anything_to_keep():
    assert policy_memory.isolates(table(*JUMPS, *WITHIN))
    assert not policy_memory.isolates(table(*JUMPS, f"-A {POD} -j KUBE-NWPLCY-DEFAULT"))


def test_after_a_boot_pods_pass_only_by_rules_that_still_fit_them():
    kept, bare = table(*JUMPS, *WITHIN), table(chains=())
    fitting, unfit = (policy_memory.restoration(kept, bare, "cni0", is_valid) for is_valid in (True, False))
    assert {*WITHIN, "-A KUBE-POD-FW-SLIPWAY-TO -d 10.244.1.2/32 -j RETURN"} <= set(fitting)
    assert not any("10.244" in line for line in unfit)
    for lines in (fitting, unfit):
        assert {f":{WAITING} -", *(f"-A KUBE-POD-FW-SLIPWAY-{side} -j REJECT" for side in ("FROM", "TO"))} <= set(lines)
        assert lines[-3:] == [line.replace("-A", "-I", 1) for line in JUMPS]


def test_the_same_rules_under_new_names_are_not_written_again():
    def gist(rules, seed, *members):
        name = "inet6:KUBE-SRC-CCCCCCCCCCCCCCCC"
        saved = [f"create {name} hash:ip initval {seed}", *(f"add {name} {each}" for each in members)]
        sets = policy_memory.own_sets("\n".join([*saved, "create bans hash:ip", f"add bans 192.0.2.{seed}"]))
        return policy_memory.gist({"boot": "1", "rules": {"IPv6": vars(table(*rules))}, "sets": sets})

    renamed = [line.replace("A" * 16, "D" * 16) for line in WITHIN[:1]]
    assert gist(WITHIN[:1], 1, "fd00::1", "fd00::2") == gist(renamed, 2, "fd00::2", "fd00::1")
    assert gist(WITHIN, 1, "fd00::1") != gist(WITHIN, 1, "fd00::2") != gist(WITHIN[1:], 1, "fd00::2")
