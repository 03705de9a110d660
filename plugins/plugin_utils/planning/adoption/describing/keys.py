"""Whether Slipway can take over the cluster's keys."""

from __future__ import annotations

from .....module_utils import layout
from ....declarations import CLUSTER
from ....pki import authority, certificates
from ....settings.inventory import listing
from .draft import Draft, Json

CA_TITLES = {"ca": "the cluster's CA", "front-proxy-ca": "the front proxy's CA", "etcd/ca": "etcd's CA"}
# Slipway's path -> the flag of the API server that names it.
OF_EVERY_SERVER = {
    layout.SERVICE_ACCOUNT_KEY: "service-account-signing-key-file",
    layout.SERVICE_ACCOUNT_PUBLIC_KEY: "service-account-key-file",
    layout.FRONT_PROXY_CA: "requestheader-client-ca-file",
    layout.ETCD_CA: "etcd-cafile",
}


def describe(draft: Draft) -> None:
    for path in authority.paths(manages_etcd=True):
        _same_everywhere(draft, path)
    for name in CA_TITLES:
        if name != "etcd/ca" or not draft.has_external_etcd:
            _authority(draft, name)
    servers = list(draft.running("kube-apiserver"))
    for host in servers:
        for path, flag in OF_EVERY_SERVER.items():
            if path not in draft.readings[host]["keys"]:
                what = "public key" if path == layout.SERVICE_ACCOUNT_PUBLIC_KEY else "file"
                draft.refuse(host, f"--{flag} of the API server names no {what} on the host. Give it kubeadm's {path}.")
    _encryption(draft, servers)
    for host in draft.readings:
        _displaced(draft, host)
        _earlier_copies(draft, host, host in servers)
    draft.keep(CLUSTER, "The CAs and the service-account key stay, so the kubeconfigs and tokens in use keep working.")
    draft.replace(
        CLUSTER,
        "The programs' certificates and kubeconfigs are made anew and renew themselves. Those that Slipway does not "
        "use, such as super-admin.conf, work until they expire.",
    )


def _holders(draft: Draft, path: str) -> dict[str, Json]:
    return {host: reading["keys"][path] for host, reading in draft.readings.items() if path in reading["keys"]}


def _same_everywhere(draft: Draft, path: str) -> None:
    kinds: dict[str, list[str]] = {}
    for host, entry in _holders(draft, path).items():
        # kubeadm writes a joining node's CA anew.
        kinds.setdefault("".join(entry.get("certificate", "").split()) or entry["digest"], []).append(host)
    if len(kinds) > 1:
        first, *others = sorted(kinds.values(), key=len, reverse=True)
        for host in (host for hosts in others for host in hosts):
            draft.refuse(
                host,
                f"its {draft.readings[host]['keys'][path]['path']} differs from that of {listing(first, 3)}. If they "
                "are of one cluster, give all the same file.",
            )


def _displaced(draft: Draft, host: str) -> None:
    """A file in use at a path where Slipway will put one of the keys."""
    reading = draft.readings[host]
    used = {path: about for own in reading["programs"].values() for path, about in own["files"].items()}
    for path, about in {**used, **reading["kubelet"]["files"]}.items():
        entry = reading["keys"].get(draft.plain_path(host, path))
        if entry and entry["digest"] != about["digest"]:
            draft.refuse(
                host,
                f"{path} is in use, but Slipway would put the content of {entry['path']} there. Move it, and change "
                "the flags that name it.",
            )


def _earlier_copies(draft: Draft, host: str, is_server: bool) -> None:
    held = draft.readings[host]["keys"]
    private = {ours: held[ours]["path"] for ours in held if not ours.endswith((".crt", ".pub"))}
    if not is_server and (path := private.pop(layout.key("etcd/ca"), None)):
        draft.replace(
            host, f"{path} is deleted in the end, since the key of etcd's CA rests only on the control plane."
        )
    if elsewhere := [path for ours, path in private.items() if draft.plain_path(host, path) != ours]:
        draft.replace(
            host, f"Slipway keeps its own copy of {listing(elsewhere)}. Yours stays until `delete` or `cleanup`."
        )


def _authority(draft: Draft, name: str) -> None:
    holders, title = _holders(draft, layout.certificate(name)), CA_TITLES[name]
    if not holders:
        if name == "ca":
            draft.refuse(CLUSTER, f"No host has {layout.CA}. Put the certificate of {title} there.")
        return
    for host, entry in holders.items():
        if (count := len(certificates.blocks(entry["certificate"]))) != 1:
            draft.refuse(
                host,
                f"{entry['path']} holds {count} certificates, and Slipway takes just the one of {title}. Finish the "
                "rotation, or leave only the one that signs.",
            )
    if not _holders(draft, layout.key(name)):
        path = next(iter(holders.values()))["path"]
        draft.refuse(
            CLUSTER,
            f"No host has the key of {title} beside {path}, and Slipway signs with it. Put it there, unencrypted, as "
            f"{path.rpartition('.')[0]}.key.",
        )


def _encryption(draft: Draft, servers: list[str]) -> None:
    having = _holders(draft, layout.ENCRYPTION_CONFIG)
    if not having:
        draft.replace(CLUSTER, "Secrets are encrypted in etcd once all hosts have moved, each when it is next written.")
        return
    if lacking := set(servers) - set(having):
        draft.refuse(
            CLUSTER,
            f"The API server has an encryption configuration on {listing(having)} but none on {listing(lacking)}. Give "
            "all of them the same.",
        )
    draft.keep(CLUSTER, f"The encryption configuration stays. From now on it is {layout.ENCRYPTION_CONFIG}.")
