"""`slipway_pod_security`: a level, or a map. Both become the body of a PodSecurityConfiguration."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Any

from .. import values
from . import forms
from .schema import Fields, checked, one_of, text

LEVELS = ("privileged", "baseline", "restricted")
MODES = ("enforce", "warn", "audit")
GROUP = "pod-security.admission.config.k8s.io"


def _version(value: Any) -> str:
    found = re.fullmatch(r"latest|v?(1\.[0-9]+)", text(value).strip())
    if not found:
        raise ValueError("it must be latest, or a version such as v1.34")
    return f"v{found[1]}" if found[1] else "latest"


def _namespace(value: Any) -> str:
    is_sound = re.fullmatch(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?", text(value))
    values.expect(is_sound, f"the whole name of one namespace, which {value[:70]!r} is not")
    return str(value)


def _user(value: Any) -> str:
    values.expect(text(value), "the name of a user")
    return str(value)


def _faults(given: dict[str, Any]) -> Iterator[str]:
    if "defaults" in given and given.keys() - {"defaults", "exemptions"}:
        yield "give the levels under defaults or beside it, not both"


def _each_once(exemptions: dict[str, list[str]]) -> dict[str, list[str]]:
    return {name: sorted(set(items)) for name, items in exemptions.items() if items}


_DEFAULTS = {**dict.fromkeys(MODES, one_of(*LEVELS)), **{f"{mode}-version": _version for mode in MODES}}
_EXEMPTIONS = Fields({"namespaces": [_namespace], "usernames": [_user], "runtimeClasses": [values.dns_name]})
_BODY = {"defaults": Fields(_DEFAULTS), "exemptions": _EXEMPTIONS}
DOCUMENT = forms.Document(
    "PodSecurityConfiguration", tuple(f"{GROUP}/{version}" for version in ("v1", "v1beta1", "v1alpha1")), Fields(_BODY)
)


def parse(value: Any) -> dict[str, Any]:
    if forms.is_off(value):
        return {}
    if isinstance(value, str) and forms.is_written_out(value):
        value = forms.only_map(value.encode())
    if not isinstance(value, Mapping):
        value = {"level": one_of(*LEVELS)(value)}
    if value.keys() & set(forms.HEADER):
        given = DOCUMENT.body_of(value)
    else:
        given = checked(values.plain(value), Fields({"level": one_of(*LEVELS), **_DEFAULTS, **_BODY}, (), _faults))
    defaults = {"enforce": given["level"]} if "level" in given else {}
    defaults.update(given.get("defaults", {}), **{name: given[name] for name in _DEFAULTS if name in given})
    return {"defaults": defaults, "exemptions": _each_once(given.get("exemptions", {}))}
