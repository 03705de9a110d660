"""Seeing, in the pods' own volumes, that none is left with a token of an old key."""

from __future__ import annotations

import glob
import os
import time
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Any

from .. import layout, signed_tokens
from ..entry import Call
from ..host.services import kubelet
from ..kube.api.changes import some_of

LONGEST_TOKEN = 16 << 10


def await_none(call: Call) -> dict[str, Any]:
    pods = Path(kubelet.flag("root-dir") or layout.KUBELET_DIR, "pods")
    if not call.check_mode:
        call.deadline.wait(
            "these pods to end, or to get tokens of the new key",
            lambda: some_of(holders(pods, call.params["old"])) or None,
        )
    return {"changed": False}


def holders(pods: Path, old: Collection[str]) -> list[str]:
    """Only what the kubelet has asked for counts, not a copy of some token in a Secret."""
    found = set()
    for volume in map(Path, glob.glob(f"{glob.escape(str(pods))}/*/volumes/kubernetes.io~projected/*")):
        for token in _texts(volume):
            claims = signed_tokens.claims_of(token) if signed_tokens.signer_of(token) in old else {}
            bound = claims.get("kubernetes.io", {})
            if bound.get("pod", {}).get("uid") == volume.parents[2].name and claims["exp"] > time.time():
                found.add(f"{bound['namespace']}/{bound['pod']['name']}")
    return sorted(found)


def _texts(volume: Path) -> list[str]:
    texts = []
    for folder, _folders, names in os.walk(volume):
        for name in names:
            # The kubelet may be taking the volume down.
            with suppress(OSError), open(os.path.join(folder, name), errors="replace") as file:
                texts.append(file.read(LONGEST_TOKEN))
    return texts
