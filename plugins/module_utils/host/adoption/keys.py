"""Where another installer's host has the cluster's keys, by the flags of the programs that use them."""

from __future__ import annotations

import os
import re
import ssl
from collections.abc import Iterator
from typing import Any

from ... import layout
from ..system import files

Json = dict[str, Any]

CERTIFICATE = r"-----BEGIN CERTIFICATE-----[A-Za-z0-9+/=\s]+-----END CERTIFICATE-----"


def public(path: str) -> str:
    """Only the certificates, since the file may hold a key too."""
    return "".join(f"{block}\n" for block in re.findall(CERTIFICATE, files.read_text(path))) if path else ""


def found(programs: dict[str, Json], kubelet_ca: str) -> dict[str, Json]:
    """By the paths that Slipway has them at."""

    def named(program: str, flag: str) -> list[str]:
        return list(programs.get(program, {}).get("flags", {}).get(flag, ()))

    signer, api = "kube-controller-manager", "kube-apiserver"
    is_node = api in programs or bool(kubelet_ca)
    certificates = {
        "ca": [*named(signer, "cluster-signing-cert-file"), *([layout.CA, kubelet_ca] if is_node else [])],
        "front-proxy-ca": named(api, "requestheader-client-ca-file"),
        "etcd/ca": [*named("etcd", "trusted-ca-file"), *named(api, "etcd-cafile")],
    }
    candidates = {
        layout.SERVICE_ACCOUNT_KEY: named(api, "service-account-signing-key-file"),
        layout.SERVICE_ACCOUNT_PUBLIC_KEY: _verifying(named(api, "service-account-key-file")),
        layout.ENCRYPTION_CONFIG: named(api, "encryption-provider-config")[-1:],
    }
    for name, paths in certificates.items():
        if certificate := next(filter(os.path.isfile, paths), ""):
            signing = named(signer, "cluster-signing-key-file") if name == "ca" else []
            candidates[layout.certificate(name)] = [certificate]
            candidates[layout.key(name)] = [key for key in (*signing, *_beside(certificate)) if _fits(certificate, key)]
    chosen = {ours: next(filter(os.path.isfile, paths), "") for ours, paths in candidates.items()}
    return {ours: _entry(ours, path) for ours, path in sorted(chosen.items()) if path}


def _verifying(paths: list[str]) -> list[str]:
    """Others may be of keys that no longer sign."""
    public_ones = (path for path in paths if "PRIVATE KEY" not in files.read_text(path))
    return sorted(public_ones, key=lambda path: os.path.basename(path) != "sa.pub")


def _beside(certificate: str) -> Iterator[str]:
    """As kubeadm names a key, and as Kubespray does."""
    stem = os.path.splitext(certificate)[0]
    yield from (f"{stem}.key", f"{stem}-key.pem")


def _fits(certificate: str, key: str) -> bool:
    try:
        # Without a password, OpenSSL would ask for one.
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_cert_chain(certificate, key, password="")
    except OSError:
        return False
    return True


def _entry(ours: str, path: str) -> Json:
    entry = {"path": path, "digest": files.file_digest(path)}
    return {**entry, "certificate": public(path)} if ours.endswith(".crt") else entry
