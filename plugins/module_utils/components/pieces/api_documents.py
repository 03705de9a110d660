"""The API server's authentication and admission files."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ... import layout
from ...host.reconcile.resources import File
from . import parts

CONFIG_GROUP = "apiserver.config.k8s.io"
ADMISSION_VARIABLE = "slipway_admission"
POD_SECURITY = "PodSecurity"
# Kubernetes, Slipway, kubeadm and OpenYurt give rights to such names by themselves, so nobody else may have one.
RESERVED_PREFIXES = ("system:", "slipway:", "kubeadm:", "openyurt:")
RESERVED_USERS = ("kube-apiserver-kubelet-client", "kubernetes-admin")


def _is_free(name: str) -> str:
    return " && ".join(f"!{name}.startsWith('{prefix}')" for prefix in RESERVED_PREFIXES)


GUARDS = (
    {
        "expression": " && ".join([_is_free("user.username"), *(f"user.username != '{n}'" for n in RESERVED_USERS)]),
        "message": "this user name is reserved for the cluster itself",
    },
    {
        "expression": f"user.groups.all(each, {_is_free('each')})",
        "message": "one of these groups is reserved for the cluster itself",
    },
)


def files(version: str, authentication: Mapping[str, Any], plugins: list[dict[str, Any]]) -> list[File]:
    """The server could reload the first, but would only log a bad one. So it restarts for both, behind its gate."""
    found = []
    if authentication:
        api = f"{CONFIG_GROUP}/{'v1' if parts.at_least(version, 1, 34) else 'v1beta1'}"
        issuers = [_guarded(each) for each in authentication.get("jwt", [])]
        document = {"apiVersion": api, "kind": "AuthenticationConfiguration", **authentication, "jwt": issuers}
        found.append(File(layout.AUTHENTICATION_CONFIG, parts.document(document), 0o600))
    if plugins:
        document = {"apiVersion": f"{CONFIG_GROUP}/v1", "kind": "AdmissionConfiguration", "plugins": plugins}
        found.append(File(layout.ADMISSION_CONFIG, parts.document(document), 0o600))
    return found


def _guarded(issuer: Mapping[str, Any]) -> dict[str, Any]:
    """The server refuses a rule that comes twice."""
    rules = {rule["expression"]: rule for rule in (*issuer.get("userValidationRules", ()), *GUARDS)}
    return {**issuer, "userValidationRules": list(rules.values())}
