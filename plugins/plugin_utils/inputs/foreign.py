"""Asking a cluster that Slipway did not build what a conversion needs to know."""

from __future__ import annotations

from ...module_utils import layout
from ...module_utils.agents.api import glance
from ...module_utils.deadline import Deadline
from ...module_utils.entry import Call
from ...module_utils.errors import DeadlineExceeded, SlipwayError
from ...module_utils.kube.api.client import Client
from ..planning.plan import ForeignCluster
from ..requirements import unmet

SECONDS = 30


class Silent(DeadlineExceeded):
    """Its API server has given no answer at all."""


def connect(kubeconfig: str, seconds: float) -> Client:
    if problem := unmet("kubernetes"):
        raise SlipwayError(problem)
    return Client(Call({"kubeconfig": kubeconfig}, check_mode=False, diff_mode=False, deadline=Deadline(seconds)))


def survey(kubeconfig: str) -> ForeignCluster:
    client = connect(kubeconfig, SECONDS)
    path = "/apis/discovery.k8s.io/v1/namespaces/default/endpointslices/kubernetes"
    try:
        api = client.request("GET", path, "reading the API servers' addresses")
    except DeadlineExceeded as error:
        raise Silent(str(error)) from None
    return ForeignCluster(
        kubeconfig=kubeconfig,
        version=client.request("GET", "/version", "reading the version")["gitVersion"].lstrip("v"),
        servers=sorted(layout.url(each["addresses"][0], api["ports"][0]["port"]) for each in api["endpoints"]),
        nodes={node["metadata"]["name"]: glance(node) for node in client.items("/api/v1/nodes", "listing nodes")},
    )
