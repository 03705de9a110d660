"""`slipway_audit_policy`: a Policy. The API server ignores a misspelt field, and its rule then matches too much."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from ....module_utils.components.pieces import checks
from .. import values
from .forms import Document
from .schema import Fields, one_of, text


def _group(value: Any) -> str:
    is_sound = text(value) in ("", "*") or checks.is_dns_name(value)
    values.expect(is_sound and value not in ("core", "v1"), 'an API group without a version, or "" for the core group')
    return str(value)


def _path(value: Any) -> str:
    values.expect(re.fullmatch(r"\*|/[^*]*\*?", text(value)), "a path that starts with /, with any * at its end")
    return str(value)


def _resource_faults(given: dict[str, Any]) -> Iterator[str]:
    if given.get("resourceNames") and not given.get("resources"):
        yield "resourceNames need resources"


def _rule_faults(rule: dict[str, Any]) -> Iterator[str]:
    if rule.get("nonResourceURLs") and (rule.get("resources") or rule.get("namespaces")):
        yield "nonResourceURLs cannot share a rule with resources or namespaces"


_OMISSIONS = {
    "omitStages": [one_of("RequestReceived", "ResponseStarted", "ResponseComplete", "Panic")],
    "omitManagedFields": values.boolean,
}
_RULE = Fields(
    {
        "level": one_of("None", "Metadata", "Request", "RequestResponse"),
        **{name: [text] for name in ("users", "userGroups", "verbs", "namespaces")},
        "resources": [Fields({"group": _group, "resources": [text], "resourceNames": [text]}, (), _resource_faults)],
        "nonResourceURLs": [_path],
        **_OMISSIONS,
    },
    ("level",),
    _rule_faults,
)
DOCUMENT = Document(
    "Policy", ("audit.k8s.io/v1",), Fields({"rules": [_RULE], "metadata": values.mapping, **_OMISSIONS}, ("rules",))
)
