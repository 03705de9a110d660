"""What `slipway_hardening: cis` adds to each program's settings. The operator's own still win."""

from __future__ import annotations

from typing import Any

# Those that the benchmark allows for every program. TLS 1.3 has suites of its own, which cannot be chosen.
CIPHERS = [
    f"TLS_ECDHE_{key}_WITH_{cipher}"
    for cipher in ("AES_128_GCM_SHA256", "AES_256_GCM_SHA384", "CHACHA20_POLY1305")
    for key in ("ECDSA", "RSA")
]
ADMISSION_PLUGINS = ("DenyServiceExternalIPs",)
# Flags, but for the kubelet: keys of its configuration.
SETTINGS: dict[str, dict[str, Any]] = {
    "kube-apiserver": {"service-account-extend-token-expiration": False, "tls-cipher-suites": CIPHERS},
    "kube-controller-manager": {"terminated-pod-gc-threshold": 1000, "tls-cipher-suites": CIPHERS},
    "kube-scheduler": {"tls-cipher-suites": CIPHERS},
    "kubelet": {
        "podPidsLimit": 16384,
        "protectKernelDefaults": True,
        "seccompDefault": True,
        "tlsCipherSuites": CIPHERS,
    },
}


def of(program: str, hardened: bool) -> dict[str, Any]:
    return SETTINGS[program] if hardened else {}
