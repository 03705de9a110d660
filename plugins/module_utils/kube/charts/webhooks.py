"""Whether the webhooks that an entry has registered can be called."""

from __future__ import annotations

from collections.abc import Iterator

from ..api.changes import some_of
from ..api.client import Client
from ..api.objects import ADMISSION, CRD, Json, Ref


def await_served(client: Client, objects: dict[str, Json]) -> None:
    """`objects` are live, by their paths. One that is allowed to fail would otherwise be passed over in silence."""
    pending = {path: Ref.of(live) for path, live in objects.items() if any(_callers(live))}

    def obstacle() -> str | None:
        reasons = []
        for path, ref in list(pending.items()):
            live = client.get(path, f"reading {ref}")
            if reason := live and lack(client, live):
                reasons.append(f"{ref}: {reason}")
            else:
                del pending[path]
        return some_of(reasons, "; ") or None

    client.wait("its webhooks", obstacle)


def lack(client: Client, live: Json) -> str | None:
    """Why one of the object's webhooks cannot be called."""
    return next(filter(None, (_lack(client, each) for each in _callers(live))), None)


def _callers(live: Json) -> Iterator[Json]:
    ref = Ref.of(live)
    conversion = [live["spec"].get("conversion", {}).get("webhook")] if ref.type == CRD else []
    for webhook in live.get("webhooks") or [] if ref.group == ADMISSION else filter(None, conversion):
        if "service" in webhook["clientConfig"]:
            yield webhook["clientConfig"]


def _lack(client: Client, caller: Json) -> str | None:
    namespace, name = caller["service"]["namespace"], caller["service"]["name"]
    doing = f"reading Service {namespace}/{name}"
    service = client.get(f"/api/v1/namespaces/{namespace}/services/{name}", doing)
    if service and service["spec"].get("type") == "ExternalName":
        return None
    folder = f"/apis/discovery.k8s.io/v1/namespaces/{namespace}/endpointslices"
    slices = client.items(folder, doing, labelSelector=f"kubernetes.io/service-name={name}")
    endpoints = [endpoint for each in slices for endpoint in each.get("endpoints") or []]
    if not any((endpoint.get("conditions") or {}).get("ready", True) for endpoint in endpoints):
        return f"Service {namespace}/{name} has no ready endpoint"
    return None if caller.get("caBundle") not in (None, "", "Cg==") else "no CA has been injected into it"
