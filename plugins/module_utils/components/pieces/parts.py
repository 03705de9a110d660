"""Pieces that several components are made of."""

from __future__ import annotations

import functools
import json
import os
import re
from collections.abc import Mapping
from typing import Any

from ... import flags, layout
from ...host.reconcile.resources import Delivered, File

HARDENED = {"NoNewPrivileges": "yes", "ProtectSystem": "full", "ProtectHome": "yes"}


def command(program: str, defaults: Mapping[str, Any], extra: Mapping[str, Any]) -> list[str]:
    """A command line. The operator's flags win, with or without their dashes; a null one removes a default."""
    return [program, *flags.words(os.path.basename(program), defaults, extra)]


def with_switches(words: list[str]) -> list[str]:
    """For programs whose switches take no value."""
    split = (word.partition("=") for word in words)
    return [name if value == "true" else name + sign + value for name, sign, value in split if value != "false"]


def merged(defaults: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    """Maps merge at every depth, anything else is replaced, and null removes."""
    result = dict(defaults)
    for name, value in overrides.items():
        if value is None:
            result.pop(name, None)
        elif isinstance(value, Mapping):
            result[name] = merged(result[name] if isinstance(result.get(name), Mapping) else {}, value)
        else:
            result[name] = value
    return result


def document(content: Mapping[str, Any]) -> str:
    """JSON, which Kubernetes reads as YAML; hosts have no YAML library."""
    return _indented(json.dumps(content, sort_keys=True))


@functools.lru_cache(maxsize=64)
def _indented(compact: str) -> str:
    """Python indents many times slower than it encodes, and most documents are the same for every host."""
    return json.dumps(json.loads(compact), indent=2) + "\n"


# These three are the same for every host of a plan.
@functools.cache
def program(name: str, watched: bool = True) -> Delivered:
    return Delivered(layout.binary(name), 0o755, watched)


@functools.cache
def key_pair(name: str) -> tuple[Delivered, Delivered]:
    return Delivered(layout.certificate(name), 0o644), Delivered(layout.key(name), 0o600)


def kubeconfig_text(server: str, user: Mapping[str, str], ca: str = layout.CA) -> str:
    return document(
        {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "default", "cluster": {"server": server, "certificate-authority": ca}}],
            "users": [{"name": "default", "user": user}],
            "contexts": [{"name": "default", "context": {"cluster": "default", "user": "default"}}],
            "current-context": "default",
        }
    )


@functools.cache
def kubeconfig(name: str, server: str) -> File:
    """`name`.conf, for the key pair of the same name. It names its credentials, so it holds no secret."""
    user = {"client-certificate": layout.certificate(name), "client-key": layout.key(name)}
    return File(f"{layout.CONFIG_DIR}/{name}.conf", kubeconfig_text(server, user), 0o600)


def hub_kubeconfig(path: str) -> File:
    """Without credentials: yurthub acts as the node."""
    content = json.loads(kubeconfig_text(layout.HUB_URL, {}))
    del content["clusters"][0]["cluster"]["certificate-authority"]
    return File(path, document(content), 0o600)


def at_least(version: str, *least: int) -> bool:
    return tuple(map(int, re.findall(r"\d+", version)[: len(least)])) >= least
