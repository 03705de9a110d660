"""Who may enter: single sign-on, an audit policy, admission plugins and Pod Security, on two API servers."""

import json

import pytest
import yaml
from ansible_collections.slipway.k8s.plugins.module_utils import layout
from harness import flannel, hubs, mirrors, oidc, workloads
from harness.lab import OUTPUT, ROOT, call, eventually, restarted
from labkit import images

pytestmark = pytest.mark.full

LAB_OPTIONS = ("--control-plane", "2", "--workers", "0", "--spare", "1")
SERVERS = ("cp1", "cp2")
VARIABLES = ("authentication", "audit_policy", "admission", "pod_security")
POLICY = """apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
  - {level: Metadata, resources: [{group: "", resources: [secrets]}]}
  - {level: Request, userGroups: ["oidc:developers"]}
"""
LIMITS = "apiVersion: eventratelimit.admission.k8s.io/v1alpha1\nkind: Configuration\n"
LIMITS += "limits: [{type: Server, qps: 500, burst: 1000}]\n"
ADMISSION = {"plugins": [{"name": "EventRateLimit", "path": "/etc/mine/limits.yaml"}, "DenyServiceExternalIPs"]}
ANONYMOUS = """python3 -c 'import http.client, ssl
link = http.client.HTTPSConnection("127.0.0.1", 6444, context=ssl._create_unverified_context())
link.request("GET", "/readyz"); print(link.getresponse().status)'"""


@pytest.fixture(scope="module")
def issuer(lab, tmp_path_factory):
    """The cluster is founded with all but single sign-on, which then rolls in."""
    folder = tmp_path_factory.mktemp("access")
    sso = oidc.Issuer(folder, lab.address("cp1"))
    sso.start_on(lab, "cp1")
    for name, text in {"policy.yaml": POLICY, "limits.yaml": LIMITS, "password": "open sesame"}.items():
        (folder / name).write_text(text)
    (folder / "sso.yaml").write_text(yaml.safe_dump({"jwt": [sso.entry()], "anonymous": {"enabled": False}}))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ANSIBLE_VAULT_PASSWORD_FILE", str(folder / "password"))
        call("ansible-vault", "encrypt", str(folder / "sso.yaml"))
        lab.arrange(control_plane=SERVERS, worker=SERVERS)
        lab.set(
            files=[{"src": str(folder / "limits.yaml"), "dest": "/etc/mine/limits.yaml", "roles": ["control_plane"]}]
        )
        lab.set(audit_policy=str(folder / "policy.yaml"), admission=ADMISSION)
        lab.set(pod_security={"level": "restricted", "exemptions": {"namespaces": ["legacy"]}})
        lab.play("site")
        lab.set(authentication=str(folder / "sso.yaml"))
        preview = lab.play("site", "--check", "--diff")
        assert f'+        "url": "{sso.url}"' in preview.output
        assert "nobody can log in" not in lab.play("site").text
        yield sso


def as_user(lab, token, server, *words):
    where = [f"--server=https://{lab.address(server)}:6443", f"--certificate-authority={layout.CA}"]
    command = ["kubectl", "--kubeconfig=/dev/null", *where, f"--token={token}", *words]
    return lab.ssh("cp1", " ".join(command) + " 2>&1", check=False)


def creating_privileged(lab, namespace):
    pod = ["root", f"--namespace={namespace}", "--image=busybox", "--privileged"]
    done = lab.run("kubectl", "run", *pod, "--dry-run=server", check=False)
    return done.stdout + done.stderr


def test_a_token_logs_in_with_its_groups_and_the_audit_log_shows_it(lab, issuer):
    token = issuer.token("ann", groups=["developers"])
    lab.kubectl("create", "rolebinding", "developers", "--clusterrole=edit", "--group=oidc:developers")
    for server in SERVERS:
        eventually(lambda at=server: "oidc:developers" in as_user(lab, token, at, "auth whoami"), "a login", 30)
    assert "created" in as_user(lab, token, "cp2", "create configmap seen --from-literal=word=audit-marker")
    assert "Forbidden" in as_user(lab, token, "cp2", "get nodes")
    event = json.loads(lab.ssh("cp2", "grep audit-marker /var/log/kubernetes/audit.log"))
    assert (event["level"], event["verb"], event["user"]["username"]) == ("Request", "create", "oidc:ann")
    assert "oidc:developers" in event["user"]["groups"]


def test_the_proxies_keep_their_servers_without_anonymous_requests(lab, issuer):
    assert [lab.ssh(host, ANONYMOUS) for host in SERVERS] == ["401", "401"]


def test_a_privileged_pod_is_refused_and_a_named_plugin_is_on(lab, issuer):
    assert 'violates PodSecurity "restricted:latest"' in creating_privileged(lab, "default")
    lab.kubectl("create", "namespace", "legacy")
    for namespace in ("legacy", "kube-system"):
        eventually(lambda at=namespace: "pod/root created" in creating_privileged(lab, at), "an exempt pod", 30)
    patch = [
        "patch",
        "service",
        "kubernetes",
        "--dry-run=server",
        "--patch",
        '{"spec": {"externalIPs": ["192.0.2.9"]}}',
    ]
    assert "external IPs is denied" in lab.run("kubectl", *patch, check=False).stderr


def test_the_demo_runs(lab, issuer):
    assert "Warning" not in lab.run("kubectl", "apply", "--filename", ROOT / "tools/demo.yml").stderr
    lab.run("kubectl", "--namespace=demo", "rollout", "status", "deployment", "--timeout=90s")
    called = lab.run("kubectl", "--namespace=demo", "exec", "deployment/client", "--", "sh", "/demo/call-hello")
    assert "Hello from" in called.stdout


def test_the_job_connection_reaches_a_node(lab, issuer):
    way = {"slipway_kubeconfig": str(OUTPUT / "admin.conf"), "slipway_job_image": workloads.IMAGE}
    way["ansible_connection"] = "slipway.k8s.job"
    ansible = ["env", f"ANSIBLE_COLLECTIONS_PATH={ROOT / 'collections'}", "ansible"]
    assert "pong" in lab.run(*ansible, "cp2", "--module-name=ping", "--extra-vars", json.dumps(way)).stdout


def test_a_second_run_and_one_without_the_variables_change_nothing(lab, issuer):
    assert not lab.play("site").changed
    run = lab.play("site", **dict.fromkeys(VARIABLES, ""))
    assert not run.changed
    assert all(f"slipway_{name} is not set, so it stays" in run.text for name in VARIABLES)


def test_what_would_lock_people_out_is_refused_before_any_change(lab, issuer):
    untrusted = {"jwt": [issuer.entry(certificateAuthority=lab.ssh("cp1", f"cat {layout.CA}"))]}
    lacking = {"plugins": [{"name": "EventRateLimit", "path": "/etc/mine/lacking.yaml"}]}
    causes = [
        "cp1, cp2: slipway_authentication would end the logins that work now",
        "certificate verify failed",
        "cp2: slipway_admission names /etc/mine/lacking.yaml, which is not on the host",
    ]
    lab.fail("site", "--check", saying=causes, authentication=untrusted, admission=lacking)


def test_a_bad_expression_is_rolled_back_and_stays_on_no_host(lab, issuer):
    before, texts = lab.pids(*SERVERS), [lab.ssh(host, f"cat {layout.AUTHENTICATION_CONFIG}") for host in SERVERS]
    bad = {"jwt": [{**issuer.entry(), "claimValidationRules": [{"expression": "claims.team =="}]}]}
    causes = ["kube-apiserver was rolled back to its previous files and is healthy", "claimValidationRules[0]"]
    lab.fail("site", saying=causes, authentication=bad)
    assert {host for host, unit in restarted(before, lab.pids(*SERVERS)) if unit == "kube-apiserver"} == {"cp1"}
    assert [lab.ssh(host, f"cat {layout.AUTHENTICATION_CONFIG}") for host in SERVERS] == texts
    eventually(lambda: "oidc:ann" in as_user(lab, issuer.token("ann"), "cp1", "auth whoami"), "a login", 30)


def test_a_bad_edit_on_a_host_is_reported_and_undone(lab, issuer):
    text = lab.ssh("cp2", f"cat {layout.AUTHENTICATION_CONFIG}")
    lab.ssh("cp2", f"echo 'jwt: [' > {layout.AUTHENTICATION_CONFIG}")
    assert layout.AUTHENTICATION_CONFIG in lab.attempt("status").text
    assert lab.play("site").changed == {"cp2"}
    assert lab.ssh("cp2", f"cat {layout.AUTHENTICATION_CONFIG}") == text


@hubs.needs_real
def test_an_edge_node_joins_with_its_hub_in_a_static_pod(lab, issuer, tmp_path):
    image, archive = "lab.local/yurthub:v1.7.0", tmp_path / "hub.tar"
    archive.write_bytes(images.around(image, "yurthub", hubs.program([])))
    releases = mirrors.copy_of_releases(lab, tmp_path / "releases")
    mirrors.add_yurthub(releases, hubs.program([]))
    lab.arrange(control_plane=SERVERS, worker=SERVERS, yurt_edge=["spare1"])
    lab.set(bundle=str(releases), images=[*lab.defaults["slipway_images"], str(archive)])
    lab.set(yurthub_form="pod", yurthub_image=image, yurthub_bootstrap="token")
    lab.play("join", nodes="spare1")
    eventually(lambda: lab.get("pod", "yurthub-spare1", "--namespace=kube-system"), "the hub's mirror pod", 60)


def test_switching_off_undoes_all(lab, issuer):
    lab.play("site", authentication=False, audit_policy={}, admission="{}", pod_security="false")
    assert "Unauthorized" in as_user(lab, issuer.token("ann"), "cp1", "auth whoami")
    assert "pod/root created" in creating_privileged(lab, "default")
    for host in SERVERS:
        assert "slipway-" not in lab.ssh(host, f"ls {layout.CONFIG_DIR}/*.json", check=False)
        assert "system:kube-scheduler" in lab.ssh(host, f"cat {layout.CONFIG_DIR}/audit-policy.yaml")
        assert lab.ssh(host, ANONYMOUS) == "200"


def test_flannel_and_coredns_pods_start_under_restricted(lab, issuer, tmp_path):
    flannel.supply(lab, tmp_path)
    lab.play("cleanup", confirm="slipway", network="bridge")
    lab.arrange(control_plane=["cp1"], worker=["cp1"])
    lab.set(authentication=None, dns_mode="pod", images=[*lab.variables["slipway_images"], lab.artifact("coredns.tar")])
    lab.play("site", coredns_image=f"lab.local/coredns:{lab.defaults['slipway_coredns_version']}")
    pods = lab.get("pods", "--all-namespaces", "--field-selector=status.phase=Running")["items"]
    assert {"flannel", "coredns"} <= {word for pod in pods for word in pod["metadata"]["name"].split("-")}
    assert "violates PodSecurity" in creating_privileged(lab, "default")
