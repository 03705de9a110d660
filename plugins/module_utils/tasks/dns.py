"""The `coredns` module's work."""

from __future__ import annotations

from typing import Any

from ..agents.dns_endpoints import SLICE
from ..components import coredns
from ..entry import Call
from ..kube import dns
from ..kube.api.client import Client
from ..kube.sets.apply import reconcile_set
from .component import reconcile, spec_of


def manage(call: Call) -> dict[str, Any]:
    if call.params["mode"] in ("binary", "edge"):
        return reconcile(call, coredns.NAMES, lambda: coredns.components(spec_of(coredns.Spec, call.params)))
    objects = []
    if call.params["state"] == "present":
        spec = spec_of(coredns.Spec, call.params)
        if spec.mode == "pod":
            objects = dns.pod_objects(spec.service_address, spec.image, spec.replicas, coredns.pod_corefile(spec))
        else:
            objects = dns.service_objects(
                spec.service_address, spec.servers, port=coredns.HOST_PORT, down=_down(call, spec)
            )
    return reconcile_set(call, "coredns", objects, wait=call.params["wait"])


def _down(call: Call, spec: coredns.Spec) -> list[str]:
    """Whether one of several servers is up is for their agents to say."""
    live = Client(call).get(SLICE, "reading the DNS servers") if len(spec.servers) > 1 else None
    endpoints = (live or {}).get("endpoints") or []
    return [each["addresses"][0] for each in endpoints if each.get("conditions", {}).get("ready") is False]
