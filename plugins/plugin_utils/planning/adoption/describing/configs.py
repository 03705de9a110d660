"""The configurations that the kubelet and kube-proxy run with."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from .....module_utils.components.pieces import parts
from .....module_utils.errors import SlipwayError
from .... import manifest_text
from .draft import TITLES, Draft, Json

Key = tuple[str, ...]


def _is_true(text: str) -> bool:
    return text.lower() in ("true", "t", "1")


# The kubelet's flags that would win over what Slipway puts in its configuration -> their keys there.
FOLDED: dict[str, tuple[str, Callable[[str], Any]]] = {
    "address": ("address", str),
    "anonymous-auth": ("authentication.anonymous.enabled", _is_true),
    "authentication-token-webhook": ("authentication.webhook.enabled", _is_true),
    "authorization-mode": ("authorization.mode", str),
    "cgroup-driver": ("cgroupDriver", str),
    "client-ca-file": ("authentication.x509.clientCAFile", str),
    "cluster-dns": ("clusterDNS", lambda text: text.split(",")),
    "cluster-domain": ("clusterDomain", str),
    "container-runtime-endpoint": ("containerRuntimeEndpoint", str),
    "fail-swap-on": ("failSwapOn", _is_true),
    "healthz-bind-address": ("healthzBindAddress", str),
    "healthz-port": ("healthzPort", lambda text: int(text, 0)),
    "pod-manifest-path": ("staticPodPath", str),
    "port": ("port", lambda text: int(text, 0)),
    "protect-kernel-defaults": ("protectKernelDefaults", _is_true),
    "read-only-port": ("readOnlyPort", lambda text: int(text, 0)),
    "resolv-conf": ("resolvConf", str),
    "rotate-certificates": ("rotateCertificates", _is_true),
    "rotate-server-certificates": ("serverTLSBootstrap", _is_true),
    "tls-cert-file": ("tlsCertFile", str),
    "tls-private-key-file": ("tlsPrivateKeyFile", str),
    "volume-plugin-dir": ("volumePluginDir", str),
}


def leaves(config: Mapping[str, Any], above: Key = ()) -> Iterator[tuple[Key, Any]]:
    for name, value in config.items():
        if isinstance(value, Mapping) and value:
            yield from leaves(value, (*above, name))
        else:
            yield (*above, name), value


def tree(pairs: Mapping[Key, Any]) -> Json:
    """The reverse of `leaves`."""
    found: Json = {}
    for key, value in pairs.items():
        place = found
        for name in key[:-1]:
            if not isinstance(place.get(name), dict):
                place[name] = {}
            place = place[name]
        place[key[-1]] = {} if value == {} else value
    return found


@functools.lru_cache(maxsize=16)
def _parsed(text: str) -> Json | None:
    """Most nodes have the same text. The programs let the last of two equal keys win."""
    try:
        documents = [each for _line, each in manifest_text.parse(text.encode(), "", last_wins=True) if each is not None]
    except SlipwayError:
        return None
    return documents[0] if documents and isinstance(documents[0], dict) else None


def _merged(draft: Draft, host: str, program: str, texts: list[str]) -> Json:
    config: Json = {}
    for document in [_parsed(text) for text in texts] or [None]:
        if document is None:
            draft.refuse(host, f"{TITLES[program]} has no --config that can be read as YAML. Give it kubeadm's.")
        config = parts.merged(config, document or {})
    return config


def of_kubelet(draft: Draft, host: str) -> Json:
    """With its drop-ins, and those of its flags that are in FOLDED."""
    texts = draft.readings[host]["kubelet"]["configs"]
    if texts is None:
        draft.refuse(
            host,
            "the kubelet's configuration has a staticPodURLHeader or a URL with a login, which may be secret and is "
            "not read. Take it out, and put it in slipway_kubelet_config.",
        )
    config = {} if texts is None else _merged(draft, host, "kubelet", texts)
    given = draft.readings[host]["programs"]["kubelet"]["flags"]
    folded = {
        tuple(key.split(".")): read(",".join(given[flag]) if flag == "cluster-dns" else given[flag][-1])
        for flag, (key, read) in FOLDED.items()
        if flag in given
    }
    return parts.merged(config, tree(folded))


def of_proxy(draft: Draft, host: str) -> Json:
    return _merged(draft, host, "kube-proxy", [draft.readings[host]["proxy_config"]])
