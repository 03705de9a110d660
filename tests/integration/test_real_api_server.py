"""The documents that Slipway writes, given to each real API server on loopback. These need no lab."""

import contextlib
import http.client
import json
import subprocess

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils import layout
from ansible_collections.slipway.k8s.plugins.module_utils.agents.tls import client_context
from ansible_collections.slipway.k8s.plugins.module_utils.components import control_plane
from ansible_collections.slipway.k8s.plugins.plugin_utils.planning.checks import api_document_checks
from ansible_collections.slipway.k8s.plugins.plugin_utils.planning.specs import admission_specs
from ansible_collections.slipway.k8s.plugins.plugin_utils.settings.inventory import parse_variable
from ansible_collections.slipway.k8s.plugins.plugin_utils.settings.variables import ClusterSettings
from harness import authorities, oidc, programs, workloads
from harness.control_plane import free_port, running
from harness.lab import eventually
from labkit import upstream

pytestmark = pytest.mark.full

OWN_FLAGS = ("--authentication-config", "--admission-control-config", "--enable-admission", "--audit-policy-file")
LIMITS = {"name": "EventRateLimit", "configuration": {"limits": [{"type": "server", "qps": "50", "burst": 100}]}}


def written(folder, version, **variables):
    """The API server's flags for these variables, with its files in `folder`."""
    settings = ClusterSettings(**{name: parse_variable(f"slipway_{name}", each) for name, each in variables.items()})
    documents = {"authentication": settings.authentication, "audit_policy": settings.audit_policy}
    plugins = admission_specs.plugins(settings)
    spec = control_plane.Spec(version, "", "https://api", [], "", "", admission_plugins=plugins, **documents)
    server = next(each for each in control_plane.components(spec) if each.name == "kube-apiserver")
    for file in server.files:
        (folder / file.path.rpartition("/")[2]).write_text(file.content)
    words = server.unit.commands[0]
    return [word.replace(layout.CONFIG_DIR, str(folder)) for word in words if word.startswith(OWN_FLAGS)]


@pytest.fixture(scope="module", params=upstream.KUBERNETES_VERSIONS)
def api(request, tmp_path_factory):
    """A function that asks the server, and the issuer that it trusts. Names get no prefix."""
    folder, port = tmp_path_factory.mktemp("api"), free_port()
    store, peer = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
    etcd = [programs.release("etcd", "3.6") / "etcd", f"--data-dir={folder}/etcd", f"--listen-peer-urls={peer}"]
    etcd += [f"--listen-client-urls={store}", f"--advertise-client-urls={store}"]
    authorities.make(folder, "sa")
    with oidc.Issuer(folder).on_loopback() as issuer, running(folder / "etcd.log", *etcd):
        rules = [{"expression": "user.username != 'bob'", "message": "nicht f\u00fcr Bob \U0001f6ab"}]
        flags = written(
            folder,
            request.param,
            authentication={"jwt": [{**issuer.entry(prefix=""), "userValidationRules": rules}]},
            audit_policy={"metadata": {"name": "mine"}, "rules": [{"level": "metadata", "users": "ann"}]},
            admission={"plugins": [LIMITS, "AlwaysPullImages"]},
            pod_security={"level": "restricted", "enforce-version": "1.32", "exemptions": {"usernames": "root"}},
        )
        flags += [f"--etcd-servers={store}", f"--secure-port={port}", f"--cert-dir={folder}"]
        flags += ["--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none"]
        flags += [f"--service-account-{flag}-file={folder}/sa.key" for flag in ("key", "signing-key")]
        flags += ["--service-account-issuer=https://api.test", "--disable-admission-plugins=ServiceAccount"]
        flags += ["--allow-privileged", f"--audit-log-path={folder}/audit.log"]

        def ask(path, token, body):
            link = http.client.HTTPSConnection("127.0.0.1", port, timeout=20, context=client_context(""))
            with contextlib.closing(link), contextlib.suppress(ConnectionError):
                headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
                link.request("POST", path, json.dumps(body), headers)
                return json.load(link.getresponse())
            return {}

        with running(folder / "api.log", upstream.fetch_kubernetes(request.param) / "kube-apiserver", *flags) as server:
            eventually(lambda: server.poll() is not None or whoami(ask, issuer.token("ann")), "a login")
            assert server.poll() is None, (folder / "api.log").read_text()[-2000:]
            yield ask, issuer, folder


def whoami(ask, token):
    review = {"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}
    answer = ask("/apis/authentication.k8s.io/v1/selfsubjectreviews", token, review)
    return answer["status"]["userInfo"] if answer.get("kind") == review["kind"] else None


def test_a_token_logs_in_with_and_without_groups(api):
    ask, issuer, folder = api
    assert whoami(ask, issuer.token("ann"))["groups"] == ["system:authenticated"]
    assert whoami(ask, issuer.token("cy", groups=["dev"]))["groups"] == ["dev", "system:authenticated"]
    logged = [json.loads(line) for line in (folder / "audit.log").read_text().splitlines()]
    assert {each["user"].get("username") for each in logged} == {"ann"}
    assert "lenient" not in (folder / "api.log").read_text()


@pytest.mark.parametrize(
    ("user", "groups"),
    [
        ("bob", []),
        ("system:kube-controller-manager", []),
        ("kube-apiserver-kubelet-client", []),
        ("slipway:revocations", []),
        ("ann", ["dev", "system:masters"]),
        ("ann", "slipway:cluster-admins"),
    ],
)
def test_an_issuer_cannot_hand_out_the_clusters_own_names(api, user, groups):
    ask, issuer, _folder = api
    assert whoami(ask, issuer.token(user, groups=groups)) is None


def test_pod_security_and_a_plugin_work_together(api):
    ask, issuer, _folder = api
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p"}, "spec": workloads.pod_spec(hostPID=True)}

    def creating(user, namespace):
        return ask(f"/api/v1/namespaces/{namespace}/pods?dryRun=All", issuer.token(user), pod)

    eventually(lambda: 'PodSecurity "restricted:v1.32"' in creating("ann", "default").get("message", ""), "a refusal")
    for user, namespace in (("ann", "kube-system"), ("root", "default")):
        assert creating(user, namespace)["spec"]["containers"][0]["imagePullPolicy"] == "Always"


@pytest.mark.parametrize("version", upstream.KUBERNETES_VERSIONS)
def test_the_plugins_are_those_that_the_server_has(version):
    command = [upstream.fetch_kubernetes(version) / "kube-apiserver", "--help"]
    text = subprocess.run(command, capture_output=True, text=True, timeout=60, check=True).stdout
    listed = text.partition("Comma-delimited list of admission plugins: ")[2].partition(".")[0]
    assert listed.split(", ") == api_document_checks.PLUGINS
