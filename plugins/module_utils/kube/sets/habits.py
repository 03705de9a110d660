"""What published manifests do that `kubectl apply` or Helm forgives, and server-side apply does not."""

from __future__ import annotations

import copy
import json
from typing import Any

from ..api.objects import CRD, Json, Ref

# A line break in base64, which once satisfied validation until the real CA was injected.
_NO_CA = (None, "", "Cg==")
_STRATEGY_KEYS = {("apps", "Deployment"): "strategy", ("apps", "StatefulSet"): "updateStrategy"}


def tidied(body: Json) -> Json:
    ref = Ref.of(body)
    if ref.type == CRD:
        if not _maps(body, "spec", "conversion", "webhook"):
            return body
    elif ref.group not in ("", "apps", "batch", "admissionregistration.k8s.io", "apiregistration.k8s.io"):
        return body
    body = copy.deepcopy(body)
    for place in (("webhooks", "clientConfig"), ("spec", "conversion", "webhook", "clientConfig"), ("spec",)):
        for holder in _maps(body, *place):
            # Forcing a placeholder would take the injected CA away at every run.
            if holder.get("caBundle") in _NO_CA:
                holder.pop("caBundle", None)
    for pod in (("spec",), ("spec", "template", "spec"), ("spec", "jobTemplate", "spec", "template", "spec")):
        for container in (*_maps(body, *pod, "containers"), *_maps(body, *pod, "initContainers")):
            _drop_overridden_variables(container)
    return body


def strategy_patch(body: Json, live: Json) -> Json | None:
    """Nobody holds the default `rollingUpdate`, so no apply removes it, and another strategy is refused beside it."""
    key = _STRATEGY_KEYS.get(Ref.of(body).type)
    for wanted in _maps(body, "spec", key) if key else ():
        leaves_rolling = wanted.get("type") in ("Recreate", "OnDelete") and not wanted.get("rollingUpdate")
        if leaves_rolling and live["spec"].get(key, {}).get("rollingUpdate"):
            return {"spec": {key: {"type": wanted["type"], "rollingUpdate": None}}}
    return None


def _drop_overridden_variables(container: Json) -> None:
    """The last of a name counts. If one is referred to, the earlier may count too, and the server refuses the pair."""
    variables = _maps(container, "env")
    if variables and variables == container["env"]:
        names, text = [each.get("name") for each in variables], json.dumps(variables)
        container["env"] = [
            each
            for index, each in enumerate(variables)
            if names[index] not in names[index + 1 :] or f"$({names[index]})" in text
        ]


def _maps(value: Any, *keys: str) -> list[Json]:
    """The maps at a path that may lead through lists. A manifest of another shape is for the server to refuse."""
    if isinstance(value, list):
        return [found for item in value for found in _maps(item, *keys)]
    if not isinstance(value, dict):
        return []
    return _maps(value.get(keys[0]), *keys[1:]) if keys else [value]
