"""Trying a Corefile in a pod that serves nobody, before the pods that do can load it."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from .. import dns_messages
from ..deadline import Deadline
from ..errors import DeadlineExceeded, SlipwayError, reworded
from . import dns
from .api import port_forward, readiness
from .api.client import Client
from .api.objects import Json, condition
from .api.waiting import await_gone

NAME = "coredns-trial"
POD = f"/api/v1/namespaces/kube-system/pods/{NAME}"
ANNOTATION = "slipway.k8s/corefile"
# A killed run leaves the pod behind, and the next removes it.
LIFE_SECONDS = 1800
READY_SECONDS = 120
ANSWER_SECONDS = 5
CLEARING_SECONDS = 20


def attempt(client: Client, image: str, port: int, corefile: str, name: str, ipv6: bool) -> list[str]:
    """Raises unless CoreDNS starts with it and resolves `name`. Returns warnings."""
    try:
        with _running(client, _pod(image, port, corefile)):
            patient = client.with_time(client.deadline.patience(READY_SECONDS).remaining())
            patient.wait("CoreDNS to be ready", lambda: _obstacle(patient))
            return _ask(client, port, name, ipv6)
    except SlipwayError as error:
        message = f"The new Corefile failed its trial, so DNS stays as it was. {error}"
        is_ours = isinstance(error, DeadlineExceeded) and client.deadline.remaining() > READY_SECONDS / 4
        raise SlipwayError(message) if is_ours else reworded(error, message) from None


def _pod(image: str, port: int, corefile: str) -> Json:
    spec = dns.pod_spec(image, port)
    spec["containers"][0]["terminationMessagePolicy"] = "FallbackToLogsOnError"
    source = {"path": "Corefile", "fieldRef": {"fieldPath": f"metadata.annotations['{ANNOTATION}']"}}
    # The API surely reaches the kubelets of these.
    near = {"matchExpressions": [{"key": "node-role.kubernetes.io/control-plane", "operator": "Exists"}]}
    preference = {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 100, "preference": near}]}
    spec.update(
        volumes=[{"name": "config", "downwardAPI": {"items": [source]}}],
        affinity={"nodeAffinity": preference},
        restartPolicy="Never",
        activeDeadlineSeconds=LIFE_SECONDS,
        terminationGracePeriodSeconds=1,
        # With CoreDNS's labels, policies and guards treat it like the others. This keeps it out of the Service.
        readinessGates=[{"conditionType": "slipway.k8s/never"}],
    )
    metadata = {**dns.metadata(NAME), "annotations": {ANNOTATION: corefile}}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


@contextlib.contextmanager
def _running(client: Client, pod: Json) -> Iterator[None]:
    remove(client)
    try:
        client.apply(POD, pod, "slipway", f"starting the pod {NAME}")
        yield
    finally:
        with contextlib.suppress(SlipwayError):
            remove(client.with_time(CLEARING_SECONDS))


def remove(client: Client) -> None:
    if live := client.get(POD, f"reading the pod {NAME}"):
        client.delete(POD, live, f"deleting the pod {NAME}")
        await_gone(client, POD, live)


def _obstacle(client: Client) -> str | None:
    pod = client.request("GET", POD, f"reading the pod {NAME}")
    for container in pod["status"].get("containerStatuses", []):
        if ended := container["state"].get("terminated"):
            raise SlipwayError(f"CoreDNS says: {ended.get('message', ended.get('reason', '')).strip()}")
    return None if condition(pod, "ContainersReady").get("status") == "True" else readiness.pod_trouble(pod)


def _ask(client: Client, port: int, name: str, ipv6: bool) -> list[str]:
    """A Corefile may load, and still refuse or rewrite the cluster's names."""
    query, patience = dns_messages.question(name, ipv6), Deadline(ANSWER_SECONDS)
    fault: list[str] = []

    def is_whole(data: bytes) -> bool:
        return len(data) >= 2 + int.from_bytes(data[:2], "big")

    def obstacle() -> str | None:
        try:
            reply = port_forward.exchange(client, POD, port, len(query).to_bytes(2, "big") + query, is_whole)
        except OSError as error:
            fault[:] = [str(error)]
            return fault[0] if patience.remaining() else None
        fault.clear()
        if dns_messages.answers(reply[2:], query):
            return None
        if not patience.remaining():
            raise SlipwayError(f"CoreDNS starts with it, but has no address for {name}.")
        return f"no address for {name}"

    client.wait("the answer of CoreDNS", obstacle)
    return [f"CoreDNS starts with the new Corefile, but could not be asked for {name}: {each}" for each in fault]
