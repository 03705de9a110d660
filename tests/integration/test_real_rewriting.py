"""The stages of `rotate_keys`, and the keys that a restore borrows, on a real etcd and API server on loopback."""

import base64
import contextlib
import json
from datetime import UTC, datetime

import pytest
import yaml
from ansible_collections.slipway.k8s.plugins.module_utils import layout, named_call, signed_tokens
from ansible_collections.slipway.k8s.plugins.module_utils.agents import backup
from ansible_collections.slipway.k8s.plugins.module_utils.components import backup_schedule
from ansible_collections.slipway.k8s.plugins.module_utils.deadline import Deadline
from ansible_collections.slipway.k8s.plugins.module_utils.entry import Call
from ansible_collections.slipway.k8s.plugins.module_utils.errors import SlipwayError
from ansible_collections.slipway.k8s.plugins.module_utils.kube.api.client import Client
from ansible_collections.slipway.k8s.plugins.module_utils.kube.nodes import stale_tokens
from ansible_collections.slipway.k8s.plugins.module_utils.kube.storage.rewriter import Rewriter
from ansible_collections.slipway.k8s.plugins.module_utils.kube.storage.values import Store
from ansible_collections.slipway.k8s.plugins.plugin_utils.pki import authority, encryption, rotation
from harness import authorities, workloads
from harness.control_plane import ControlPlane, free_port, running
from harness.lab import eventually
from labkit import debian

pytestmark = pytest.mark.full

NOW, CONFIG = datetime.now(UTC), layout.ENCRYPTION_CONFIG
SECRETS = 230
# As an operator writes one: for all resources, with a key for Secrets alone, and events in the clear.
THEIRS = f"""\ufeffapiVersion: apiserver.config.k8s.io/v1
kind: EncryptionConfiguration
resources:
  - resources: [events]
    providers: [identity: {{}}]
  - resources: [secrets]
    providers:
      - secretbox: {{keys: [{{name: key1, secret: {base64.b64encode(b"a" * 32).decode()}}}]}}
  - resources: ["*.*"]
    providers:
      - aescbc: {{keys: [{{name: rest, secret: {base64.b64encode(b"b" * 32).decode()}}}]}}
      - identity: {{}}
""".replace("\n", "\r\n")
WIDGETS = """
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: services.example.com}
spec:
  group: example.com
  scope: Cluster
  names: {plural: services, kind: Widget}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
"""
REFUSAL = """
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicy
  metadata: {name: frozen}
  spec:
    matchConstraints:
      resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [secrets]}]
    validations: [{expression: "object.metadata.name != 'many-7'", messageExpression: "string(object.data.word)"}]
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicyBinding
  metadata: {name: frozen}
  spec: {policyName: frozen, validationActions: [Deny]}
"""
DEAD_WEBHOOK = """
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: dead}
webhooks:
  - name: dead.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig: {url: "https://127.0.0.1:%d"}
    rules: [{apiGroups: [example.com], apiVersions: [v1], operations: [UPDATE], resources: [services]}]
"""


class Servers(ControlPlane):
    def __init__(self, folder):
        super().__init__(folder)
        self.folder, self.port, self.etcd = folder, free_port(), f"https://127.0.0.1:{free_port()}"
        self.credentials = [str(folder / name) for name in ("ca.crt", "server.crt", "server.key")]
        self.processes = contextlib.ExitStack()
        self.keys = self.first = {**authority.create({}, NOW), CONFIG: THEIRS}
        authorities.make(folder, "ca")
        authorities.make_leaf(folder, "server", "ca")
        (folder / "tokens.csv").write_text("admin-token,admin,1,system:masters\n")
        cluster = {"server": f"https://127.0.0.1:{self.port}", "certificate-authority": self.credentials[0]}
        config = {
            "clusters": [{"name": "local", "cluster": cluster}],
            "users": [{"name": "admin", "user": {"token": "admin-token"}}],
            "contexts": [{"name": "local", "context": {"cluster": "local", "user": "admin"}}],
        }
        self.kubeconfig.write_text(json.dumps({**config, "current-context": "local"}))

    def run_with(self, keys, manager=False):
        self.processes.close()
        self.keys, folder, (ca, certificate, key) = keys, self.folder, self.credentials
        for path in (CONFIG, layout.SERVICE_ACCOUNT_KEY, layout.SERVICE_ACCOUNT_PUBLIC_KEY):
            (folder / path.rpartition("/")[2]).write_bytes(keys[path].encode())
        api = [self.programs / "kube-apiserver", f"--etcd-servers={self.etcd}", f"--secure-port={self.port}"]
        api += [f"--etcd-cafile={ca}", f"--etcd-certfile={certificate}", f"--etcd-keyfile={key}"]
        api += ["--bind-address=127.0.0.1", "--advertise-address=192.0.2.1", "--service-cluster-ip-range=10.96.0.0/16"]
        api += [f"--tls-cert-file={certificate}", f"--tls-private-key-file={key}", "--authorization-mode=RBAC"]
        api += [f"--service-account-key-file={folder}/sa.pub", f"--service-account-signing-key-file={folder}/sa.key"]
        api += ["--service-account-issuer=https://api.test", f"--token-auth-file={folder}/tokens.csv"]
        api += [f"--encryption-provider-config={folder}/encryption-config.yaml"]
        self.processes.enter_context(running(folder / "api.log", *api))
        eventually(lambda: self.kubectl("get", "--raw=/readyz") == "ok", "the API server")
        if manager:
            words = [self.programs / "kube-controller-manager", f"--kubeconfig={self.kubeconfig}", "--secure-port=0"]
            words += ["--leader-elect=false", "--controllers=serviceaccount,serviceaccount-token"]
            words += [f"--service-account-private-key-file={folder}/sa.key"]
            self.processes.enter_context(running(folder / "manager.log", *words))

    def advance(self, *stages, **options):
        keys = self.keys
        for stage in stages:
            keys = rotation.advance(keys, stage, {}, NOW)
        self.run_with(keys, **options)

    def call(self, check=False, seconds=240, **params):
        bare = Call({}, check, False, Deadline(seconds))
        return named_call.with_arguments(bare, {"kubeconfig": str(self.kubeconfig), **params})

    def store(self):
        return Store([f"https://127.0.0.1:{free_port()}", self.etcd], self.credentials, "registry/", Deadline(240))

    def rewrite(self, **options):
        return Rewriter(
            Client(self.call(**options)), [self.store()], encryption.described(self.keys[CONFIG]), True
        ).run()

    def in_etcd(self):
        values = (value for page in self.store().pages() for value in page)
        return {value.key: value.head.split(":")[4] for value in values if value.head.startswith("k8s:enc:")}

    def token(self, name):
        return base64.b64decode(self.get("secret", name).get("data", {}).get("token", "")).decode()

    def accepts(self, token):
        review = {"apiVersion": "authentication.k8s.io/v1", "kind": "TokenReview", "spec": {"token": token}}
        answer = self.kubectl("create", "--filename=-", "--output=json", stdin=json.dumps(review))
        return json.loads(answer)["status"].get("authenticated", False)


def secret(name, **more):
    return {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "data": {"word": "a2VwdA=="}, **more}


def pod(name, **more):
    spec = workloads.pod_spec(nodeName="w1", terminationGracePeriodSeconds=0, **more)
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec}


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    servers = Servers(tmp_path_factory.mktemp("keys"))
    ca, certificate, key = servers.credentials
    etcd = [debian.fetch() / "unpacked/usr/bin/etcd", f"--data-dir={servers.folder}/etcd", "--unsafe-no-fsync"]
    etcd += [f"--listen-client-urls={servers.etcd}", f"--advertise-client-urls={servers.etcd}", "--client-cert-auth"]
    etcd += [f"--trusted-ca-file={ca}", f"--cert-file={certificate}", f"--key-file={key}"]
    etcd += [f"--listen-peer-urls=http://127.0.0.1:{free_port()}"]
    with running(servers.folder / "etcd.log", *etcd), servers.processes:
        servers.run_with(servers.keys, manager=True)
        eventually(lambda: servers.get("serviceaccount", "default"), "the controller manager", 240)
        client, account = Client(servers.call()), {"kubernetes.io/service-account.name": "default"}
        for body in (secret("frozen", immutable=True), *(secret(f"many-{number}") for number in range(SECRETS))):
            client.request("POST", "/api/v1/namespaces/default/secrets", "making a Secret", body)
        kind = "kubernetes.io/service-account-token"
        servers.apply(
            *(secret(name, metadata={"name": name, "annotations": account}, type=kind) for name in ("robot", "stone")),
            yaml.safe_load(WIDGETS),
            {"apiVersion": "v1", "kind": "Node", "metadata": {"name": "w1"}},
            pod("projected"),
            pod(
                "mounted",
                automountServiceAccountToken=False,
                volumes=[{"name": "t", "secret": {"secretName": "robot"}}],
            ),
            pod("tokenless", automountServiceAccountToken=False),
        )
        servers.kubectl("create", "ingress", "web", "--rule=/=web:80")
        widget = {"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "one"}}
        eventually(lambda: servers.apply(widget) is None and servers.token("stone") and servers.token("robot"), "all")
        servers.kubectl("patch", "secret", "stone", "--patch", '{"immutable": true}')
        yield servers


def test_a_check_writes_nothing_and_foresees_a_refusal(servers):
    servers.apply(*yaml.safe_load(REFUSAL))
    eventually(lambda: "frozen" in str(servers.rewrite(check=True)["told"]), "the policy is in force")
    version = servers.get("secret", "many-1")["metadata"]["resourceVersion"]
    result = servers.rewrite(check=True)
    assert f"would rewrite {SECRETS + 2} of secrets" in result["changes"]
    assert "secrets default/many-7" in result["told"][0]
    assert servers.get("secret", "many-1")["metadata"]["resourceVersion"] == version


def test_what_holds_a_token_is_named_beforehand(servers):
    client = Client(servers.call())
    with pytest.raises(SlipwayError, match=r"bring them back: default/mounted, default/projected\."):
        stale_tokens.look_ahead(client, {"evict": True, "force": False})
    assert (
        "default/robot, default/stone" in stale_tokens.look_ahead(client, {"evict": True, "force": True})["warnings"][1]
    )


def test_a_new_key_is_known_before_it_is_used(servers):
    (old,) = signed_tokens.key_ids(servers.keys[layout.SERVICE_ACCOUNT_PUBLIC_KEY])
    accepting = rotation.advance(servers.keys, "accept", {}, NOW)
    servers.run_with(rotation.advance(accepting, "switch", {}, NOW))
    servers.apply(secret("early"))
    ahead = servers.kubectl("create", "token", "default")
    servers.run_with(accepting)
    servers.apply(secret("late"))
    assert (
        signed_tokens.signer_of(servers.kubectl("create", "token", "default")) == old != signed_tokens.signer_of(ahead)
    )
    assert servers.accepts(ahead)
    assert servers.get("secret", "early")["data"]
    assert servers.in_etcd()["secrets/default/late"] == "key1" != servers.in_etcd()["secrets/default/early"]


def test_refusals_keep_the_old_key_and_quote_no_secret(servers):
    servers.apply(yaml.safe_load(DEAD_WEBHOOK % free_port()))
    servers.advance("switch", manager=True)
    with pytest.raises(SlipwayError) as caught:
        servers.rewrite()
    for words in ("secrets default/many-7", "'frozen'", "services.example.com one", "dead.example.com"):
        assert words in str(caught.value)
    assert "a2VwdA" not in str(caught.value)
    old = {key for key, name in servers.in_etcd().items() if name in ("key1", "rest")}
    assert old == {"secrets/default/many-7", "example.com/services/one"}


def test_a_resource_that_is_not_served_keeps_it_too(servers):
    def serve(value):
        patch = json.dumps([{"op": "replace", "path": "/spec/versions/0/served", "value": value}])
        servers.kubectl("patch", "crd", "services.example.com", "--type=json", "--patch", patch)
        eventually(lambda: ("example.com" in servers.kubectl("api-versions")) == value, "discovery follows")

    servers.kubectl("delete", "validatingadmissionpolicy/frozen", "validatingwebhookconfiguration/dead")
    serve(False)
    with pytest.raises(SlipwayError, match=r"does not serve these keys in etcd: example\.com/services/one"):
        servers.rewrite()
    serve(True)


def test_all_that_is_covered_gets_the_new_keys(servers):
    assert "rewrote 1 of services.example.com" in servers.rewrite()["changes"]
    stored = servers.in_etcd()
    assert {"minions/w1", "ingress/default/web", "services/specs/default/kubernetes"} <= stored.keys()
    assert [name.startswith("slipway-") for name in set(stored.values())] == [True, True]
    assert servers.rewrite() == {"changed": False, "changes": [], "told": []}


def test_tokens_are_left_to_the_operator_or_replaced(servers):
    signer, *old = signed_tokens.key_ids(servers.keys[layout.SERVICE_ACCOUNT_PUBLIC_KEY])
    first = servers.token("robot")
    with pytest.raises(SlipwayError, match="pods default/mounted, default/projected; the Secrets default/robot"):
        stale_tokens.replace_all(servers.call(signer=signer, old=old, evict=False, force=False))
    assert servers.accepts(first)
    # As after a restore, when the key of a token is not among those that the cluster still has.
    params = {"signer": signer, "old": [], "evict": True, "force": True}
    warnings = " ".join(stale_tokens.replace_all(servers.call(**params))["warnings"])
    assert ("default/robot has a new token" in warnings, "default/stone is immutable" in warnings) == (True, True)
    assert signed_tokens.signer_of(servers.token("robot")) == signer
    assert [each["metadata"]["name"] for each in servers.get("pods")["items"]] == ["tokenless"]
    assert not stale_tokens.replace_all(servers.call(**params))["changed"]


def test_nothing_needs_the_old_keys_any_more(servers):
    servers.advance("retire", "idle")
    assert len(servers.get("secrets")["items"]) == SECRETS + 5
    assert servers.get("services.example.com", "one")
    assert (servers.accepts(servers.token("robot")), servers.accepts(servers.token("stone"))) == (True, False)
    assert base64.b64encode(b"a" * 32).decode() not in servers.keys[CONFIG]


def test_a_host_that_has_missed_the_rotation_makes_no_backup(servers, tmp_path):
    source = backup_schedule.source([servers.etcd], [CONFIG], {}, str(tmp_path))
    source.update(etcd_credentials=servers.credentials, folder=str(tmp_path), cluster={"id": "one"}, kept="")
    with pytest.raises(OSError, match="lacks the key that the Secrets are encrypted with"):
        backup.make({**source, "keys": servers.first}, "stale.tar.gz", "", 60)
    assert backup.make({**source, "keys": servers.keys}, "whole.tar.gz", "", 60).is_file()


@pytest.mark.parametrize("names", ["other", "same"])
def test_data_of_other_keys_is_read_with_borrowed_ones_and_then_without(servers, names):
    """The first hosts encrypt only Secrets. The next have another key by the same name."""
    own = {**servers.first, CONFIG: encryption.created()}
    servers.run_with(rotation.borrow(own, servers.keys))
    assert f"rewrote {SECRETS + 5} of secrets" in servers.rewrite()["changes"]
    assert rotation.give_back(servers.keys)[CONFIG] == own[CONFIG]
    servers.run_with(own)
    assert set(servers.in_etcd().values()) == {"key1"}
    assert len(servers.get("secrets")["items"]) == SECRETS + 5
    assert servers.get("services.example.com", "one")
