"""Making another installer's CoreDNS objects Slipway's, as if it had created them.

Nothing that serves changes here. The ordinary step then replaces the pods one by one, and its apply removes every field
that it has not, since those are all Slipway's by then. The port stays 53, so an old pod may reload the new Corefile.
"""

from __future__ import annotations

from ...errors import SlipwayError
from ..api.changes import Changes
from ..api.client import Client
from ..api.objects import SET_ANNOTATION_PREFIX, Json, Ref, annotations_of
from ..dns import SET
from ..sets.fields import LAST_APPLIED
from ..sets.ownership import CREATED, field_manager
from ..sets.record import Record
from .leftovers import discard

_CORE, _APPS = (f"{root}/namespaces/kube-system" for root in ("/api/v1", "/apis/apps/v1"))
_RBAC = "/apis/rbac.authorization.k8s.io/v1"
_DEPLOYMENT = f"{_APPS}/deployments/coredns"
_MARK = SET_ANNOTATION_PREFIX + SET
# Kubespray's, and that of Kubernetes' own addon.
AUTOSCALERS = ("dns-autoscaler", "kube-dns-autoscaler")
# The installers' own labels and annotations. All others stay: Prometheus, for one, may find CoreDNS by them.
_GOING = (
    "addonmanager.kubernetes.io/mode",
    "kubernetes.io/cluster-service",
    "kubernetes.io/name",
    "createdby",
    LAST_APPLIED,
)


def take_over(client: Client, changes: Changes, address: str) -> None:
    paths = [
        f"{_CORE}/serviceaccounts/coredns",
        f"{_CORE}/configmaps/coredns",
        "/apis/policy/v1/namespaces/kube-system/poddisruptionbudgets/coredns",
        _DEPLOYMENT,
        *(f"{_CORE}/services/{name}" for name in ("kube-dns", "coredns")),
    ]
    there = {path: live for path in paths if (live := client.get(path, "reading CoreDNS's objects"))}
    # Of the two Services, only the one at the DNS address is the cluster's.
    found = {
        path: it for path, it in there.items() if it["kind"] != "Service" or it["spec"].get("clusterIP") == address
    }
    selector = {"matchLabels": {"k8s-app": "kube-dns"}}
    if _DEPLOYMENT in found and found[_DEPLOYMENT]["spec"]["selector"] != selector:
        raise SlipwayError(
            "The Deployment kube-system/coredns selects its pods by more than the label k8s-app=kube-dns, which cannot "
            "be changed. Make it anew with that selector, and run again."
        )
    for name in AUTOSCALERS:
        _end_autoscaler(client, changes, name)
    theirs = {path: live for path, live in found.items() if annotations_of(live).get(_MARK) != CREATED}
    record = Record(client, SET)
    # So that they are pruned if CoreDNS is to run on the hosts.
    record.save(list(dict.fromkeys([*record.members, *map(Ref.of, theirs.values())])))
    for path, live in theirs.items():
        if not client.dry_run:
            _claim(client, path, live)
        changes.note("take over", Ref.of(live))


def _claim(client: Client, path: str, live: Json) -> None:
    """By an apply of what is there, which also covers fields that nobody holds. The mark says that it is done."""
    manager, doing = field_manager(SET), f"taking over {Ref.of(live)}"
    # A ServiceAccount has none of these, and so keeps the Secrets with which the image is pulled.
    body: Json = {key: live[key] for key in ("apiVersion", "kind", "spec") if key in live}
    # The ConfigMap's other files stay: the old pods mount them, and a rollback puts back the Corefile that names them.
    if "Corefile" in live.get("data", {}):
        body["data"] = {"Corefile": live["data"]["Corefile"]}
    body["metadata"] = {"name": live["metadata"]["name"]}
    for part in ("labels", "annotations"):
        body["metadata"][part] = {key: text for key, text in live["metadata"].get(part, {}).items() if key in _GOING}

    def without_others(current: Json) -> Json:
        entries = current["metadata"]["managedFields"]
        kept = [each for each in entries if each["manager"] == manager or each.get("subresource") == "status"]
        return {"metadata": {"managedFields": kept}}

    client.amend(path, client.apply(path, body, manager, doing), without_others, doing)
    body["metadata"]["annotations"][_MARK] = CREATED
    client.apply(path, body, manager, doing)


def _end_autoscaler(client: Client, changes: Changes, name: str) -> None:
    """Its rights go first, so that it scales nothing as it ends, and its Deployment last, by which it is found."""
    deployment = f"{_APPS}/deployments/{name}"
    live = client.get(deployment, f"reading {name}")
    containers = live["spec"]["template"]["spec"]["containers"] if live else []
    words = (word.lower() for each in containers for word in (*each.get("command", []), *each.get("args", [])))
    if not any(word.rpartition("=")[2] == "deployment/coredns" for word in words):
        return
    rights = (f"{_RBAC}/{kind}/system:{name}" for kind in ("clusterrolebindings", "clusterroles"))
    for path in (*rights, f"{_CORE}/configmaps/{name}", f"{_CORE}/serviceaccounts/{name}", deployment):
        discard(client, changes, path)
    done = "Would delete" if client.dry_run else "Deleted"
    changes.warn(f"{done} kube-system/{name}: slipway_dns_replicas now says how many pods CoreDNS has.")
