"""The API server, the controller manager, the scheduler and the administrator's kubectl."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote, urlsplit

from .. import layout
from ..agents import revocations
from ..flags import Named, given, named
from ..host.reconcile.probes import Exists, Http, Probe
from ..host.reconcile.resources import Component, Delivered, File, Peers, Port, Unit
from ..host.services.ways import Reaches
from ..host.system.files import STATE_DIR
from ..scraping import serving_identity
from .pieces import api_documents, hardening, parts
from .pieces.agent import Agent

NAMES = ("kubectl", "revocations", "kube-apiserver", "kube-controller-manager", "kube-scheduler")
AUDIT_POLICY = f"{layout.CONFIG_DIR}/audit-policy.yaml"
AUDIT_LOG_DIR = "/var/log/kubernetes"
REVOCATIONS_DIR = f"{STATE_DIR}/revocations"
AUTHORIZATION_CONFIG = f"{REVOCATIONS_DIR}/authorization.json"
DELETIONS = f"{REVOCATIONS_DIR}/deleted.json"
CONTROLLER_MANAGER_PORT = 10257
SCHEDULER_PORT = 10259
LOCAL_API = layout.url("127.0.0.1", layout.API_PORT)
ADMIN = layout.certificate("admin"), layout.key("admin")


@dataclass(frozen=True)
class Spec:
    version: str
    address: str
    endpoint: str
    etcd_endpoints: list[str]
    pod_cidr: str
    service_cidr: str
    node_prefix: int = 24
    node_prefix_ipv6: int = 64
    certificate_seconds: int = 365 * 86400
    cluster_name: str = "slipway"
    dns_domain: str = "cluster.local"
    peers: list[str] = field(default_factory=list)
    # The URLs of Slipway's own balancers, or of this node's proxy.
    balancers: list[str] = field(default_factory=list)
    node_name: str = ""
    python: str = ""
    # The files that the API server's configurations name.
    referred: list[str] = field(default_factory=list)
    hardened: bool = False
    # Those that slipway_admission names, which must be there.
    admission_files: list[str] = field(default_factory=list)
    authentication: dict[str, Any] = field(default_factory=dict)
    audit_policy: dict[str, Any] = field(default_factory=dict)
    admission_plugins: list[dict[str, Any]] = field(default_factory=list)
    exposes_metrics: bool = False
    apiserver_args: dict[str, Any] = field(default_factory=dict)
    controller_manager_args: dict[str, Any] = field(default_factory=dict)
    scheduler_args: dict[str, Any] = field(default_factory=dict)


def readiness(host: str, port: int = layout.API_PORT) -> Probe:
    """With a certificate, since the operator may have turned anonymous requests off."""
    return Http(host, port, "/readyz", True, layout.CA, *ADMIN)


def components(spec: Spec) -> list[Component]:
    kubectl = Component(
        name="kubectl",
        version=spec.version,
        files=(parts.kubeconfig("admin", spec.endpoint),),
        delivered=(parts.program("kubectl"), *parts.key_pair("admin")),
    )
    return [kubectl, _revocations(spec), _apiserver(spec), _controller_manager(spec), _scheduler(spec)]


def _revocations(spec: Spec) -> Component:
    """It writes the API server's authorization configuration, so that no change of that needs a restart."""
    # A webhook must name a kubeconfig, even one that is never called.
    unused = File(
        f"{layout.CONFIG_DIR}/revocations-webhook.conf", parts.kubeconfig_text("https://127.0.0.1:1", {}), 0o600
    )
    certificate, key = parts.key_pair("revocations")
    settings = {
        "api": {"server": LOCAL_API, "ca": layout.CA, "certificate": certificate.path, "key": key.path},
        "copy": DELETIONS,
        "authorization": AUTHORIZATION_CONFIG,
        "kubeconfig": unused.path,
    }
    agent = Agent(revocations, spec.python, settings)
    return Component(
        name="revocations",
        directories={REVOCATIONS_DIR: 0o700},
        data=(REVOCATIONS_DIR,),
        files=(*agent.files, unused),
        delivered=(certificate, key),
        reads=(layout.CA,),
        unit=Unit(
            revocations.NAME,
            "Refuse the certificates of deleted nodes",
            [agent.command],
            settings={**parts.HARDENED, "CapabilityBoundingSet": ""},
        ),
        probes=(Exists(AUTHORIZATION_CONFIG, "the API server cannot start without it"),),
    )


def _apiserver(spec: Spec) -> Component:
    identities = ("apiserver", "apiserver-kubelet-client", "apiserver-etcd-client", "front-proxy-client")
    delivered: list[Delivered] = [parts.program("kube-apiserver")]
    delivered += [item for name in identities for item in parts.key_pair(name)]
    return Component(
        name="kube-apiserver",
        version=spec.version,
        directories={AUDIT_LOG_DIR: 0o700},
        files=(
            File(AUDIT_POLICY, parts.document(_audit_policy(spec)), 0o600),
            *api_documents.files(spec.version, spec.authentication, spec.admission_plugins),
        ),
        delivered=tuple(delivered),
        reads=(
            layout.CA,
            layout.ETCD_CA,
            layout.FRONT_PROXY_CA,
            layout.SERVICE_ACCOUNT_KEY,
            layout.SERVICE_ACCOUNT_PUBLIC_KEY,
            layout.ENCRYPTION_CONFIG,
        ),
        named=(
            *named("kube-apiserver", spec.apiserver_args),
            *(Named(path, "a configuration", required=False) for path in spec.referred),
            *(Named(path, api_documents.ADMISSION_VARIABLE) for path in spec.admission_files),
        ),
        unit=Unit(
            "kube-apiserver",
            "Kubernetes API server",
            [parts.command(layout.binary("kube-apiserver"), _apiserver_flags(spec), spec.apiserver_args)],
            after=("etcd.service", f"{revocations.NAME}.service"),
            settings={**parts.HARDENED, "OOMScoreAdjust": "-997", "TimeoutStopSec": "45"},
        ),
        ports=(Port(layout.API_PORT),),
        probes=(readiness("127.0.0.1"),),
        ways=tuple(Reaches(*_split(url), spec.address, layout.API_PORT, layout.CA, *ADMIN) for url in spec.balancers),
        # Another's balancer need not send anything here, so any server's answer will do.
        earlier_ways=(readiness(*_split(spec.endpoint)), *([_as_kubelet(spec)] if spec.node_name else [])),
        peers=Peers([readiness(peer) for peer in spec.peers], min(1, len(spec.peers))),
    )


def _as_kubelet(spec: Spec) -> Probe:
    """The administrator passes whatever the authorizers are, and a node does not."""
    pair = layout.KUBELET_CLIENT_CERTIFICATE
    return Http(spec.address, layout.API_PORT, f"/api/v1/nodes/{quote(spec.node_name)}", True, layout.CA, pair, pair)


def _split(url: str) -> tuple[str, int]:
    address = urlsplit(url)
    return address.hostname or "", address.port or 443


def _apiserver_flags(spec: Spec) -> dict[str, Any]:
    return {
        "advertise-address": spec.address,
        "secure-port": layout.API_PORT,
        "service-cluster-ip-range": spec.service_cidr,
        "allow-privileged": True,
        "profiling": False,
        **_authorizers(spec),
        "enable-admission-plugins": _admission_plugins(spec),
        "admission-control-config-file": layout.ADMISSION_CONFIG if spec.admission_plugins else None,
        "authentication-config": layout.AUTHENTICATION_CONFIG if spec.authentication else None,
        "enable-bootstrap-token-auth": True,
        "encryption-provider-config": layout.ENCRYPTION_CONFIG,
        "audit-policy-file": AUDIT_POLICY,
        "audit-log-path": f"{AUDIT_LOG_DIR}/audit.log",
        "audit-log-maxage": 30,
        "audit-log-maxbackup": 10,
        "audit-log-maxsize": 100,
        "client-ca-file": layout.CA,
        "tls-cert-file": layout.certificate("apiserver"),
        "tls-private-key-file": layout.key("apiserver"),
        "tls-min-version": "VersionTLS12",
        "etcd-servers": spec.etcd_endpoints,
        "etcd-cafile": layout.ETCD_CA,
        "etcd-certfile": layout.certificate("apiserver-etcd-client"),
        "etcd-keyfile": layout.key("apiserver-etcd-client"),
        "kubelet-certificate-authority": layout.CA,
        "kubelet-client-certificate": layout.certificate("apiserver-kubelet-client"),
        "kubelet-client-key": layout.key("apiserver-kubelet-client"),
        "kubelet-preferred-address-types": "InternalIP",
        "service-account-issuer": f"https://kubernetes.default.svc.{spec.dns_domain}",
        "service-account-key-file": layout.SERVICE_ACCOUNT_PUBLIC_KEY,
        "service-account-signing-key-file": layout.SERVICE_ACCOUNT_KEY,
        "requestheader-client-ca-file": layout.FRONT_PROXY_CA,
        "requestheader-allowed-names": "front-proxy-client",
        "requestheader-username-headers": "X-Remote-User",
        "requestheader-group-headers": "X-Remote-Group",
        "requestheader-extra-headers-prefix": "X-Remote-Extra-",
        "proxy-client-cert-file": layout.certificate("front-proxy-client"),
        "proxy-client-key-file": layout.key("front-proxy-client"),
        # On a stop, fail /readyz but serve on until the balancers have noticed; then end watches at once.
        "shutdown-delay-duration": "4s",
        "shutdown-send-retry-after": True,
        **hardening.of("kube-apiserver", spec.hardened),
    }


def _admission_plugins(spec: Spec) -> list[str]:
    """The API server would ignore the configuration of one that is not enabled."""
    own = ["NodeRestriction", *(hardening.ADMISSION_PLUGINS if spec.hardened else ())]
    return list(dict.fromkeys([*own, *(each["name"] for each in spec.admission_plugins)]))


def _authorizers(spec: Spec) -> dict[str, str]:
    """The API server refuses a configuration file beside the older flags. A null must not leave it with neither."""
    theirs = given("kube-apiserver", spec.apiserver_args)
    if "authorization-config" in theirs or any(
        name.startswith("authorization-") and value is not None for name, value in theirs.items()
    ):
        return {"authorization-mode": "Node,RBAC"}
    return {"authorization-config": AUTHORIZATION_CONFIG}


def _audit_policy(spec: Spec) -> dict[str, Any]:
    return {"apiVersion": "audit.k8s.io/v1", "kind": "Policy", **(spec.audit_policy or _default_audit_rules())}


def _default_audit_rules() -> dict[str, Any]:
    """Who did what, but no bodies (they hold Secrets) and none of the cluster's own chatter."""
    components = ["system:apiserver", "system:kube-controller-manager", "system:kube-scheduler", "system:kube-proxy"]
    leases = {"group": "coordination.k8s.io", "resources": ["leases"]}
    return {
        "omitStages": ["RequestReceived"],
        "rules": [
            {"level": "Metadata", "resources": [{"group": "", "resources": ["secrets"]}]},
            {"level": "None", "nonResourceURLs": ["/healthz*", "/livez*", "/readyz*", "/version"]},
            {"level": "None", "verbs": ["get", "update"], "resources": [leases]},
            {"level": "None", "verbs": ["get", "list", "watch"], "users": [*components, "slipway:revocations"]},
            {"level": "None", "verbs": ["get", "list", "watch"], "userGroups": ["system:nodes"]},
            {"level": "Metadata"},
        ],
    }


def _controller_manager(spec: Spec) -> Component:
    flags = {
        "cluster-name": spec.cluster_name,
        "allocate-node-cidrs": True,
        "cluster-cidr": spec.pod_cidr,
        **_node_prefixes(spec),
        "service-cluster-ip-range": spec.service_cidr,
        "controllers": "*,tokencleaner",
        "root-ca-file": layout.CA,
        # It takes exactly one certificate, and during a rotation ca.crt has two.
        "cluster-signing-cert-file": layout.certificate("ca-signer"),
        "cluster-signing-duration": f"{spec.certificate_seconds}s",
        "cluster-signing-key-file": layout.key("ca"),
        "service-account-private-key-file": layout.SERVICE_ACCOUNT_KEY,
        "use-service-account-credentials": True,
        # Its default is under /usr, which the unit cannot write to.
        "flex-volume-plugin-dir": f"{STATE_DIR}/volumeplugins",
    }
    reads = (layout.certificate("ca-signer"), layout.key("ca"), layout.SERVICE_ACCOUNT_KEY)
    return _leader_elected(
        "controller-manager", spec, CONTROLLER_MANAGER_PORT, flags, spec.controller_manager_args, reads
    )


def _node_prefixes(spec: Spec) -> dict[str, int]:
    if "," in spec.pod_cidr:
        return {"node-cidr-mask-size-ipv4": spec.node_prefix, "node-cidr-mask-size-ipv6": spec.node_prefix_ipv6}
    return {"node-cidr-mask-size": spec.node_prefix_ipv6 if ":" in spec.pod_cidr else spec.node_prefix}


def _scheduler(spec: Spec) -> Component:
    return _leader_elected("scheduler", spec, SCHEDULER_PORT, {}, spec.scheduler_args, ())


def _leader_elected(
    identity: str, spec: Spec, port: int, flags: dict[str, Any], extra: dict[str, Any], reads: tuple[str, ...]
) -> Component:
    name = f"kube-{identity}"
    # The local API server: it is never older than its host's other components.
    kubeconfig = parts.kubeconfig(identity, LOCAL_API)
    common = {
        "kubeconfig": kubeconfig.path,
        "authentication-kubeconfig": kubeconfig.path,
        "authorization-kubeconfig": kubeconfig.path,
        "bind-address": "127.0.0.1",
        "secure-port": port,
        "profiling": False,
        **hardening.of(name, spec.hardened),
    }
    # Left to itself, it serves with a certificate that no scraper could verify.
    serving = parts.key_pair(serving_identity(name)) if spec.exposes_metrics else ()
    common.update(zip(("tls-cert-file", "tls-private-key-file"), (item.path for item in serving)))
    return Component(
        name=name,
        version=spec.version,
        files=(kubeconfig,),
        delivered=(parts.program(name), *parts.key_pair(identity), *serving),
        reads=(layout.CA, *reads),
        named=named(name, extra),
        unit=Unit(
            name,
            f"Kubernetes {identity.replace('-', ' ')}",
            [parts.command(layout.binary(name), {**common, **flags}, extra)],
            after=("kube-apiserver.service",),
            settings=parts.HARDENED,
        ),
        ports=(Port(port, address="127.0.0.1"),),
        probes=(Http("127.0.0.1", port, "/healthz", tls=True),),
        starts_beside=("kube-controller-manager",),
    )
