"""Replacing the service-account tokens that an old key has signed, in Secrets and in pods.

A kubelet renews a pod's token by itself, but a program may have read it only once. So the pods are replaced.
"""

from __future__ import annotations

import base64
from collections.abc import Collection, Iterator

from ... import signed_tokens
from ...entry import Call
from ...errors import SlipwayError
from ..api.changes import Changes, some_of
from ..api.client import AMENDER, Client
from ..api.local import LocalClient
from ..api.objects import Json
from . import losses, stale_pods
from .losses import name_of

RECORD = "slipway-signing-key"
# Later than any time.
NEVER = "never"


def foresee(call: Call) -> Json:
    return look_ahead(LocalClient(call), call.params)


def look_ahead(client: Client, params: Json) -> Json:
    """Before anything changes."""
    secrets = _token_secrets(client)
    names = set(map(name_of, secrets))
    pods = [pod for pod in stale_pods.at_work(client) if _sources(pod) & {"", *names}]
    left, why = stale_pods.left_to_operator(client, params, pods)
    if left and params["evict"]:
        raise SlipwayError(
            f"Nothing was changed. These pods have tokens, and no controller would bring them back: {some_of(left)}. "
            + losses.WAY_OUT
        )
    fate = f"are left for you to replace, since {why}" if left else "will be evicted, one at a time for each owner"
    warnings = (
        [f"These pods have tokens of the old key, and {fate}: {some_of(list(map(name_of, pods)))}."] if pods else []
    )
    if secrets:
        fate = "Each Secret gets a new one" if params["evict"] else "The run stops until you have replaced them"
        warnings.append(
            f"These Secrets hold long-lived tokens, which end with the old key: {', '.join(sorted(names))}. {fate}, "
            "and whoever has a copy must fetch it again."
        )
    return {"changed": False, "warnings": warnings}


def replace_all(call: Call) -> Json:
    if call.check_mode:
        return {"changed": True}
    client, changes, params = Client(call), Changes(call.diff_mode), call.params
    # A restore that was cut short may have left tokens of a key that is long gone.
    signers = set() if params["trusts_others"] else {signed_tokens.signer_of(_token(s)) for s in _token_secrets(client)}
    old = {*params["old"], *signers} - {params["signer"], ""}
    # Where a pod's token comes from -> since when that gives only new ones.
    since = {"": _signing_since(client, params["signer"])}
    since.update(_renewals(_token_secrets(client), old))

    def is_stale(pod: Json) -> bool:
        return any(pod["metadata"]["creationTimestamp"] <= since.get(source, "") for source in _sources(pod))

    left, why = stale_pods.left_to_operator(client, params, list(filter(is_stale, stale_pods.at_work(client))))
    kept = [] if params["evict"] else list(map(name_of, _signed_by(_token_secrets(client), old)))
    if left or kept:
        named = [f"the pods {some_of(left)}"] * bool(left) + [f"the Secrets {', '.join(kept)}"] * bool(kept)
        raise SlipwayError(
            f"Both signing keys are trusted now, but these may have tokens of the old one: {'; '.join(named)}. "
            f"Slipway leaves them, since {why}. Delete or replace them, and run rotate_keys again."
        )
    with changes.told_on_failure():
        _reissue(client, changes, old)
    secrets = _token_secrets(client)
    # No new pod would get a better token from one that could not be renewed.
    since = {"": since[""], **{name: at for name, at in _renewals(secrets, old).items() if at != NEVER}}
    stale_pods.replace(client, changes, is_stale)
    return changes.result()


def replace_in_secrets(call: Call) -> Json:
    """After a restore. The kubelets have restarted, and so have asked for their pods' tokens anew."""
    changes = Changes(call.diff_mode)
    if call.check_mode:
        return {"changed": True}
    with changes.told_on_failure():
        _reissue(Client(call), changes, call.params["old"])
    return changes.result()


def _signing_since(client: Client, signer: str) -> str:
    """Every API server signs with that key by now. The first run to get here notes the time, by the API's clock."""
    path, doing = f"/api/v1/namespaces/kube-system/configmaps/{RECORD}", "noting since when the new key signs"
    data = (client.get(path, doing) or {}).get("data") or {}
    if data.get("key") != signer or "since" not in data:
        data = {"key": signer, "since": f"{client.server_time():%Y-%m-%dT%H:%M:%SZ}"}
        client.apply(
            path, {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": RECORD}, "data": data}, AMENDER, doing
        )
    return str(data["since"])


def _reissue(client: Client, changes: Changes, old: Collection[str]) -> None:
    """The controller manager fills in a token that is missing."""
    emptied = []
    for secret in _signed_by(_token_secrets(client), old):
        name = name_of(secret)
        if secret.get("immutable"):
            changes.warn(f"The Secret {name} is immutable, so its token ends with the old key. Make it anew.")
            continue
        path = "/api/v1/namespaces/{namespace}/secrets/{name}".format(**secret["metadata"])
        if client.amend(
            path,
            secret,
            lambda live: {"data": {"token": None}} if _signed_by([live], old) else None,
            f"renewing the token in {name}",
        ):
            emptied.append(name)
            changes.note("renew the token in", name)
            changes.warn(f"The Secret {name} has a new token. Copies of its old one no longer work.")

    def obstacle() -> str | None:
        return (
            some_of([name_of(each) for each in _token_secrets(client) if name_of(each) in emptied and not _token(each)])
            or None
        )

    client.wait("the controller manager to put new tokens in these Secrets", obstacle)


def _token_secrets(client: Client) -> list[Json]:
    kind = "type=kubernetes.io/service-account-token"
    return list(client.items("/api/v1/secrets", "listing the long-lived tokens", fieldSelector=kind))


def _token(secret: Json) -> str:
    return base64.b64decode((secret.get("data") or {}).get("token") or "").decode(errors="replace")


def _signed_by(secrets: list[Json], old: Collection[str]) -> list[Json]:
    return [secret for secret in secrets if signed_tokens.signer_of(_token(secret)) in old]


def _renewals(secrets: list[Json], old: Collection[str]) -> dict[str, str]:
    """When each got its token. Such times sort as text."""
    found = {}
    for secret in secrets:
        writers = secret["metadata"].get("managedFields") or []
        times = [each.get("time", "") for each in writers if "f:token" in each.get("fieldsV1", {}).get("f:data", {})]
        found[name_of(secret)] = (
            NEVER if _signed_by([secret], old) else max([secret["metadata"]["creationTimestamp"], *times])
        )
    return found


def _sources(pod: Json) -> set[str]:
    """The Secrets that it reads, and "" if it gets a token from its kubelet. Nothing while it has no node."""
    if not pod["spec"].get("nodeName"):
        return set()
    return {name and f"{pod['metadata']['namespace']}/{name}" for name in _named(pod["spec"])}


def _named(spec: Json) -> Iterator[str]:
    for volume in spec.get("volumes") or []:
        for source in volume.get("projected", {}).get("sources") or [volume]:
            if "serviceAccountToken" in source:
                yield ""
            elif name := source.get("secret", {}).get("name") or source.get("secret", {}).get("secretName"):
                yield name
    for container in (*spec.get("initContainers", ()), *spec.get("containers", ())):
        references = [each.get("secretRef") for each in container.get("envFrom") or []]
        references += [each.get("valueFrom", {}).get("secretKeyRef") for each in container.get("env") or []]
        yield from (each["name"] for each in references if each and each.get("name"))
