"""The stages of a rotation of the CAs. In each file of certificates or keys, the first one signs."""

from __future__ import annotations

import functools
import json
from collections.abc import Mapping
from datetime import datetime

from ...module_utils import layout
from ...module_utils.host.reconcile.resources import digest_of
from . import authority, certificates

# Each may begin only once every host has finished the one before.
STAGES = ("idle", "trust", "reissue", "drop")
MOST_STAGES = 4000


def before(stage: str) -> str:
    return STAGES[STAGES.index(stage) - 1]


@functools.cache
def serial_of(digest: str) -> int | None:
    """The mark has so few forms that its digest tells which."""
    return next((serial for serial in range(MOST_STAGES) if digest_of(mark(serial)) == digest), None)


def stage_at(serial: int) -> str:
    return STAGES[serial % len(STAGES)]


def mark(serial: int) -> str:
    return authority.rotation_mark(serial, stage_at(serial))


def changing(stage: str, manages_etcd: bool) -> list[str]:
    pairs = [path for name in _names(manages_etcd) for path in (layout.certificate(name), layout.key(name))]
    return [layout.ROTATION, *([] if stage == "idle" else pairs), *([authority.SIGNER] if stage == "reissue" else [])]


def rearranged(pem: str, stage: str) -> str:
    blocks = certificates.blocks(pem)
    return "".join({"reissue": blocks[::-1], "drop": blocks[:1]}.get(stage, blocks))


def advance(contents: Mapping[str, str], stage: str, supplied: Mapping[str, str], now: datetime) -> dict[str, str]:
    """The cluster's keys in the next stage. The operator's own CAs take the place of new ones."""
    result = dict(contents)
    for name in _names(manages_etcd=layout.key("etcd/ca") in contents):
        paths = layout.certificate(name), layout.key(name)
        new: tuple[str, ...] = ("", "")
        if stage == "trust":
            subject = f"{authority.CA_SUBJECTS[name]}-{now:%Y%m%d%H%M%S}"
            new = tuple(supplied[path] for path in paths) if paths[1] in supplied else certificates.new_ca(subject, now)
        result.update({path: rearranged(contents[path] + more, stage) for path, more in zip(paths, new, strict=True)})
    result[authority.SIGNER] = certificates.blocks(result[layout.CA])[0]
    result[layout.ROTATION] = authority.rotation_mark(json.loads(contents[layout.ROTATION])["serial"] + 1, stage)
    return result


def _names(manages_etcd: bool) -> list[str]:
    return [name for name in authority.CA_SUBJECTS if manages_etcd or name != "etcd/ca"]
