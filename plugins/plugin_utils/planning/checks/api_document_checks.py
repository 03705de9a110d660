"""Where the API server's documents clash with its flags, with each other or with its version."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from ....module_utils import flags
from ....module_utils.components.pieces import parts
from ....module_utils.components.pieces.api_documents import POD_SECURITY
from ...settings.api_documents.schema import nearest
from ...settings.inventory import grouped, listing
from ...settings.roles import CONTROL_PLANE
from ...settings.variables import ClusterSettings
from ..model.cluster import Cluster, Host
from ..specs import admission_specs

# Those of Kubernetes 1.34. A later version may have more.
PLUGINS = """AlwaysAdmit AlwaysDeny AlwaysPullImages CertificateApproval CertificateSigning
    CertificateSubjectRestriction ClusterTrustBundleAttest DefaultIngressClass DefaultStorageClass
    DefaultTolerationSeconds DenyServiceExternalIPs EventRateLimit ExtendedResourceToleration ImagePolicyWebhook
    LimitPodHardAntiAffinityTopology LimitRanger MutatingAdmissionPolicy MutatingAdmissionWebhook NamespaceAutoProvision
    NamespaceExists NamespaceLifecycle NodeRestriction OwnerReferencesPermissionEnforcement PersistentVolumeClaimResize
    PodNodeSelector PodSecurity PodTolerationRestriction PodTopologyLabels Priority ResourceQuota RuntimeClass
    ServiceAccount StorageObjectInUseProtection TaintNodesByCondition ValidatingAdmissionPolicy
    ValidatingAdmissionWebhook""".split()  # noqa: SIM905
# A flag -> the variable that does the same.
FLAGS = {
    "authentication-config": "authentication",
    "audit-policy-file": "audit_policy",
    "admission-control-config-file": "admission",
}
# An audit rule with any of these leaves some requests to the rules after it.
NARROWING = ("users", "userGroups", "verbs", "namespaces")


def refusals(cluster: Cluster) -> Iterator[str]:
    settings = cluster.settings
    theirs = _their_pod_security(settings)
    if theirs and settings.pod_security:
        yield (
            "slipway_pod_security and the plugin PodSecurity in slipway_admission both configure Pod Security. Take "
            "the plugin out, or set slipway_pod_security to false."
        )
    elif (
        theirs and _enforces(settings) and _level_of(theirs) != (level := admission_specs.pod_security_level(settings))
    ):
        yield (
            f"The plugin PodSecurity in slipway_admission would replace the level {level} of slipway_hardening. Take "
            "the plugin out, and give any other level and the exemptions in slipway_pod_security."
        )
    servers = (host for host in cluster.having(CONTROL_PLANE) if host.survey and host.selected)
    yield from grouped((host.name, text) for host in servers for text in _misfits(cluster, host))


def _misfits(cluster: Cluster, host: Host) -> Iterator[str]:
    given = flags.given("kube-apiserver", host.settings.apiserver_args)
    version = cluster.version_on(host, "kube-apiserver")
    yield from _clashes(cluster.settings, given)
    yield from _authentication(cluster.settings, given, version)
    yield from _lockouts(host)
    yield from _plugins(cluster.settings, given, version)


def _their_pod_security(settings: ClusterSettings) -> dict[str, Any] | None:
    return next((each for each in settings.admission.get("plugins", []) if each["name"] == POD_SECURITY), None)


def _level_of(plugin: Mapping[str, Any]) -> str:
    """That of a `path` is not known here, so it counts as enforcing nothing."""
    return str(plugin.get("configuration", {}).get("defaults", {}).get("enforce", "privileged"))


def _clashes(settings: ClusterSettings, given: Mapping[str, Any]) -> Iterator[str]:
    """A null counts too, since it would take Slipway's flag away."""
    for flag, name in FLAGS.items():
        if flag in given and getattr(settings, name):
            yield (
                f"--{flag} in slipway_apiserver_args would override slipway_{name}. Take the flag out, or set "
                f"slipway_{name} to false."
            )
    if "admission-control-config-file" in given and admission_specs.plugins(settings) and not settings.admission:
        yield (
            "--admission-control-config-file in slipway_apiserver_args would override the Pod Security level of "
            f"{_source_of_level(settings)}. Give that file in slipway_admission and take the flag out; or, if it "
            "sets a level itself, set slipway_pod_security to privileged."
        )


def _source_of_level(settings: ClusterSettings) -> str:
    return "slipway_pod_security" if settings.pod_security else "slipway_hardening"


def _authentication(settings: ClusterSettings, given: Mapping[str, Any], version: str) -> Iterator[str]:
    document, named = settings.authentication, [name for name, value in given.items() if value is not None]
    if document and (older := [f"--{name}" for name in named if name.startswith("oidc-")]):
        yield (
            f"the API server does not start with {listing(older)} in slipway_apiserver_args beside "
            "slipway_authentication. Move that issuer into its `jwt` list, and take the flags out."
        )
    if "anonymous" in document and "anonymous-auth" in named:
        yield (
            "the API server does not start with --anonymous-auth in slipway_apiserver_args beside `anonymous` in "
            "slipway_authentication. Keep one of them."
        )
    own = given.get("service-account-issuer") or f"https://kubernetes.default.svc.{settings.dns_domain}"
    for issuer in (each["issuer"] for each in document.get("jwt", [])):
        if issuer["url"] in flags.spelled(own).split(","):
            yield f"slipway_authentication names {issuer['url']}, the issuer of the cluster's own tokens. Take it out."
        if "egressSelectorType" in issuer and not parts.at_least(version, 1, 34):
            yield f"egressSelectorType in slipway_authentication needs Kubernetes 1.34, not {version}. Take it out."


def _lockouts(host: Host) -> Iterator[str]:
    """An issuer that has never answered may be an addon that is still to come, so that alone is only a warning."""
    wanted, running = (host.seen.issuers.get(name, {}) for name in ("wanted", "running"))
    working = [url for url, fault in running.items() if not fault]
    for url, fault in wanted.items():
        if fault and working and (url in working or all(wanted.values())):
            yield (
                f"slipway_authentication would end the logins that work now, since the issuer {url} cannot be used as "
                f"given: {fault}. Correct it, or keep the present entry until the new one works."
            )


def _plugins(settings: ClusterSettings, given: Mapping[str, Any], version: str) -> Iterator[str]:
    theirs = [each["name"] for each in settings.admission.get("plugins", [])]
    for name in (each["name"] for each in admission_specs.plugins(settings)):
        variable = "slipway_admission" if name in theirs else _source_of_level(settings)
        if name not in PLUGINS and (nearest(name, PLUGINS, 0.9) or not parts.at_least(version, 1, 35)):
            yield f"{variable} names {name}, which is no admission plugin. The nearest is {nearest(name, PLUGINS, 0)}."
        elif flag := _disabling(name, given):
            yield (
                f"{variable} needs the plugin {name}, but --{flag} in slipway_apiserver_args leaves it off. Change "
                "one of them."
            )


def _disabling(plugin: str, given: Mapping[str, Any]) -> str:
    def lists(flag: str) -> bool:
        return plugin in (item.strip() for item in flags.spelled(given.get(flag)).split(","))

    if given.get("admission-control") is not None:
        return "" if lists("admission-control") else "admission-control"
    if lists("disable-admission-plugins"):
        return "disable-admission-plugins"
    is_removed = given.get("enable-admission-plugins", "") is None
    return "enable-admission-plugins" if is_removed and plugin != POD_SECURITY else ""


def warnings(cluster: Cluster) -> Iterator[str]:
    settings = cluster.settings
    yield from grouped(
        (host.name, f"nobody can log in through {url} in slipway_authentication for now: {fault}.")
        for host in cluster.surveyed
        for url, fault in host.seen.issuers.get("wanted", {}).items()
        if fault
    )
    if (position := _first_rule_with_secrets(settings.audit_policy.get("rules", []))) is not None:
        yield (
            f"slipway_audit_policy: rules[{position}] writes the content of Secrets to the audit log. To prevent that, "
            "put this rule before it: {level: Metadata, resources: [{group: '', resources: [secrets]}]}"
        )
    theirs = _their_pod_security(settings) or {}
    exempt = theirs.get("configuration", {}).get("exemptions", {}).get("namespaces", ())
    if _level_of(theirs) != "privileged" and admission_specs.OWN_NAMESPACE not in exempt:
        yield (
            "slipway_admission: PodSecurity does not exempt kube-system, so it may refuse the pods of Calico, of the "
            "hub and of the `job` connection. Exempt it, or use slipway_pod_security, which does."
        )
    if settings.pod_security and not settings.pod_security["defaults"] and not _enforces(settings):
        yield "slipway_pod_security has no level, so it refuses no pod. Add one, such as `level: baseline`."


def _enforces(settings: ClusterSettings) -> bool:
    return admission_specs.pod_security_level(settings) != "privileged"


def _first_rule_with_secrets(rules: list[dict[str, Any]]) -> int | None:
    """The first rule that matches a request decides."""
    for position, rule in enumerate(rules):
        matching = [each for each in rule.get("resources") or [{"group": "*"}] if _covers_secrets(each)]
        if not matching or rule.get("nonResourceURLs"):
            continue
        if rule["level"].startswith("Request"):
            return position
        if not any(map(rule.get, NARROWING)) and not all(each.get("resourceNames") for each in matching):
            return None
    return None


def _covers_secrets(entry: Mapping[str, Any]) -> bool:
    return entry.get("group", "") in ("", "*") and bool({"*", "secrets"} & set(entry.get("resources") or ["*"]))
