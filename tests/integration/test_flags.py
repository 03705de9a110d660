"""Two control-plane hosts with the operator's flags, and the files that those name."""

import json
import re

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils import flags
from harness.inspection import existing
from harness.lab import eventually, restarted

pytestmark = pytest.mark.full
LAB_OPTIONS = ("--control-plane", "2", "--workers", "0", "--loadbalancers", "2")
SERVERS = ("cp1", "cp2")
ISSUERS = ["https://issuer.example.test", "https://kubernetes.default.svc.cluster.local"]
FLAGS = {
    "enable-admission-plugins": "EventRateLimit",
    "service-account-issuer": ISSUERS,
    "audit-policy-file": "/etc/mine/policy.yaml",
    "admission-control-config-file": "/etc/mine/admission.yaml",
    "authorization-config": "/etc/mine/authorization.yaml",
}
POLICY = "apiVersion: audit.k8s.io/v1\nkind: Policy\nrules: [{level: %s, resources: [{resources: [configmaps]}]}]\n"
FILES = {
    "policy.yaml": POLICY % "None",
    "admission.yaml": "apiVersion: apiserver.config.k8s.io/v1\nkind: AdmissionConfiguration\n"
    "plugins:\n- name: EventRateLimit\n  path: limits.yaml\n",
    "limits.yaml": "apiVersion: eventratelimit.admission.k8s.io/v1alpha1\nkind: Configuration\n"
    "limits: [{type: Server, qps: 500, burst: 1000}]\n",
    "authorization.yaml": "apiVersion: apiserver.config.k8s.io/v1\nkind: AuthorizationConfiguration\n"
    "authorizers: [{type: Node, name: node}, {type: RBAC, name: rbac}]\n",
}
# Written, tried in turn, refused by Slipway, ignored beside a configuration file, or no path at all.
NOT_LOADED = {"pidfile", "lock-file", "kubeconfig", "bootstrap-kubeconfig", "boot-id-file", "machine-id-file"}
NOT_LOADED |= {"config-file", "runtime-config"}
ROLLED_BACK = "kube-apiserver was rolled back to its previous files and is healthy"
ANONYMOUS = """python3 -c 'import http.client, ssl
link = http.client.HTTPSConnection("127.0.0.1", 6444, context=ssl._create_unverified_context())
link.request("GET", "/readyz"); print(link.getresponse().status)'"""


@pytest.fixture(scope="module")
def source(lab, tmp_path_factory):
    folder = tmp_path_factory.mktemp("software") / "mine"
    folder.mkdir()
    for name, text in FILES.items():
        (folder / name).write_text(text)
    (folder / "policy.yaml").chmod(0o600)
    lab.arrange(control_plane=SERVERS, worker=SERVERS)
    lab.set(software=[{"type": "dir", "name": str(folder), "dst": "/etc"}], apiserver_args=FLAGS, virtual_ip="none")
    lab.play("site")
    return folder


def servers_restarted(lab, before):
    return {host for host, unit in restarted(before, lab.pids(*SERVERS)) if unit == "kube-apiserver"}


def serves_nodes(lab, host):
    """By the way that the host's kubelet comes."""
    return lab.ssh(host, "kubectl --kubeconfig /etc/kubernetes/kubelet.conf get --raw /readyz") == "ok"


def checks_of(lab, server):
    """Each change in what cp1's proxy thinks of a server."""
    return lab.ssh("cp1", f"journalctl -u slipway-local-proxy | grep 'kube-apiserver/{server} is'").splitlines()


@pytest.mark.parametrize("program", [name for name in flags.PROGRAMS if name not in ("keepalived", "yurthub")])
def test_what_is_known_of_flags_is_what_the_program_says(lab, source, program):
    text, known = lab.ssh("cp1", f"{program} --help 2>&1", check=False), flags.PROGRAMS[program]
    offered = set(re.findall(r"(?m)(?:^ +|, )--?([a-z][\w.-]*)", text))
    assert offered, text
    listed = {*known.additive, *known.repeatable, *known.supersedes, *known.files, *known.places}
    assert {name for name in listed if name.islower()} <= offered
    assert set(re.findall(r"--([\w-]+) (?:stringArray|namedCertKey)", text)) <= set(known.repeatable)
    assert {name for name in offered if re.search("(file|config)$", name)} - listed <= NOT_LOADED


def test_flags_merge_and_repeat_and_a_private_file_stays_private(lab, source):
    words = lab.ssh("cp1", "pgrep -ax kube-apiserver").split()
    assert "--enable-admission-plugins=EventRateLimit,NodeRestriction" in words
    assert [word.partition("=")[2] for word in words if word.startswith("--service-account-issuer")] == ISSUERS
    assert json.loads(lab.kubectl("get", "--raw=/.well-known/openid-configuration"))["issuer"] == ISSUERS[0]
    assert lab.ssh("cp2", "stat -c %a /etc/mine/policy.yaml /etc/mine/limits.yaml").split() == ["600", "644"]


def test_a_missing_file_and_a_new_root_are_refused_in_check_mode(lab, source):
    wrong = {
        "apiserver_args": {**FLAGS, "audit-policy-file": "/nonexistent.yaml"},
        "containerd_args": {"root": "/srv/c"},
    }
    causes = [
        "cp2: --audit-policy-file in slipway_apiserver_args names /nonexistent.yaml, which is not on the host",
        "cp1: containerd's --root would change from /var/lib/containerd to /srv/c",
        "4 problems",
    ]
    lab.fail("site", "--check", saying=causes, **wrong)


def test_a_bad_edit_is_rolled_back_and_stays_on_no_host(lab, source):
    before = lab.pids(*SERVERS)
    (source / "limits.yaml").write_text(FILES["limits.yaml"].replace("Server", "Sever"))
    lab.fail("site", saying=[ROLLED_BACK, "/etc/mine/limits.yaml has its previous content again"])
    (source / "limits.yaml").write_text(FILES["limits.yaml"])
    assert servers_restarted(lab, before) == {"cp1"}
    for host in SERVERS:
        assert lab.ssh(host, "cat /etc/mine/limits.yaml") == FILES["limits.yaml"].strip()


@pytest.mark.full
def test_an_edit_rolls(lab, source):
    before = lab.pids(*SERVERS)
    (source / "policy.yaml").write_text(POLICY % "Request")
    lab.play("site")
    assert servers_restarted(lab, before) == set(SERVERS)
    lab.kubectl("create", "configmap", "seen", "--from-literal=word=audit-marker", server="cp2")
    assert lab.ssh("cp2", "grep -c audit-marker /var/log/kubernetes/audit.log") != "0"
    assert lab.ssh("cp2", "stat -c %a /etc/mine/policy.yaml") == "600"


def test_the_proxies_keep_their_servers_without_anonymous_requests(lab, source):
    lab.set(apiserver_args={**FLAGS, "anonymous-auth": False})
    lab.play("site")
    assert lab.ssh("cp1", ANONYMOUS) == "401"
    assert all(serves_nodes(lab, host) for host in SERVERS)
    assert "code: 200" in checks_of(lab, "cp2")[-1]


@pytest.mark.full
def test_a_server_that_stops_is_drained_without_anonymous_requests(lab, source):
    earlier = len(checks_of(lab, "cp2"))
    lab.ssh("cp2", "systemctl restart kube-apiserver")
    eventually(lambda: "is UP" in "".join(checks_of(lab, "cp2")[earlier:]), "cp2 is back")
    assert "code: 500" in checks_of(lab, "cp2")[earlier]


@pytest.mark.full
def test_a_bad_edit_by_hand_is_set_aside_and_the_host_survives_a_reboot(lab, source):
    lab.set(software=None)
    lab.ssh("cp1", "echo 'kind: Polcy' > /etc/mine/policy.yaml")
    lab.fail("site", saying=[ROLLED_BACK, "slipway_software is not set, so these stay as they are: /etc/mine/"])
    assert not lab.play("site", "--check").changed
    assert lab.ssh("cp1", "cat /var/lib/slipway/rejected/*policy.yaml") == "kind: Polcy"
    lab.power("reboot", "cp1")
    eventually(lambda: all(lab.kubectl("get", "--raw=/readyz", server=host) == "ok" for host in SERVERS), "the API")
    eventually(lambda: lab.attempt("status").status == 0, "all is well")


@pytest.mark.full
@pytest.mark.parametrize(
    ("more", "cause"),
    [
        ({"bind-address": "127.0.0.1"}, "through 127.0.0.1 port 6444: it does not answer at its own address"),
        ({"authorization-config": None, "authorization-mode": "RBAC"}, "/api/v1/nodes/cp1: HTTP 403"),
    ],
)
def test_a_server_that_is_healthy_but_serves_no_client_is_rolled_back(lab, source, more, cause):
    before = lab.pids(*SERVERS)
    lab.fail("site", saying=[cause, ROLLED_BACK], apiserver_args={**lab.variables["slipway_apiserver_args"], **more})
    assert not lab.play("site", "--check").changed
    assert servers_restarted(lab, before) == {"cp1"}


@pytest.mark.full
def test_files_go_only_after_the_units_that_read_them(lab, source):
    lab.set(software=[], apiserver_args={"anonymous-auth": False})
    lab.fail("site", saying="which has left slipway_software", apiserver_args=FLAGS)
    causes = [ROLLED_BACK, "remove the software: /etc/mine/admission.yaml, /etc/mine/authorization.yaml"]
    lab.fail("site", saying=causes, apiserver_args={"no-such-flag": 1})
    assert all(lab.ssh(host, "ls /etc/mine").split() == sorted(FILES) for host in SERVERS)
    lab.play("site")
    assert not any(existing(lab, host, "/etc/mine", "/var/lib/slipway/loaded/*/*") for host in SERVERS)
    assert not lab.play("site", "--check").changed


@pytest.mark.full
def test_balancers_are_gated_by_a_request_and_hold_no_key_with_rights(lab, source):
    lab.arrange(control_plane=SERVERS, worker=SERVERS, loadbalance=["lb1", "lb2"])
    lab.set(virtual_ip=None)
    lab.play("site")
    assert all(serves_nodes(lab, host) for host in SERVERS)
    assert lab.ssh("lb1", "grep -rls 'PRIVATE KEY' /etc/kubernetes") == "/etc/kubernetes/pki/haproxy-check.key"
    before = lab.pids("lb2")
    # The port listens, and leads nowhere.
    lab.ssh("lb1", "printf 'frontend thief\\n mode tcp\\n bind 127.0.0.1:8443\\n timeout client 1s\\n' > /etc/more.cfg")
    lab.ssh("lb2", "touch /etc/more.cfg")
    causes = ["the API through 127.0.0.1 port 8443: no answer", "haproxy was rolled back"]
    lab.fail("site", saying=causes, haproxy_args="-f /etc/more.cfg")
    assert lab.pids("lb2") == before
