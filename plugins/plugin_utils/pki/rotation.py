"""The stages of a rotation, of the CAs or of the keys for tokens and Secrets. In each file, the first key signs."""

from __future__ import annotations

import functools
import itertools
import json
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from ...module_utils import layout
from ...module_utils.host.reconcile.resources import digest_of
from . import authority, certificates, encryption

IDLE = "idle"
MOST_SERIALS = 1000
# The files that change when a backup's keys are borrowed, and when they are given back.
BORROWING = (layout.ROTATION, layout.ENCRYPTION_CONFIG)


@dataclass(frozen=True)
class Rotation:
    playbook: str
    subject: str
    # Each may begin only once every host has finished the one before. `IDLE` follows the last.
    stages: tuple[str, str, str]

    def before(self, stage: str) -> str:
        ring = (IDLE, *self.stages)
        return ring[ring.index(stage) - 1]


CAS = Rotation("rotate_ca", "the CAs", ("trust", "reissue", "drop"))
KEYS = Rotation("rotate_keys", "the keys for tokens and Secrets", ("accept", "switch", "retire"))


@dataclass(frozen=True)
class Mark:
    """A cluster has one, so only one rotation can be under way."""

    # It counts the changes of the keys.
    serial: int = 0
    stage: str = IDLE
    # The encryption configuration also has the keys of a backup that was restored.
    borrowed: bool = False

    @classmethod
    def of(cls, record: Mapping[str, Any]) -> Mark:
        return cls(record["serial"], record["stage"], bool(record.get("borrowed")))

    @property
    def text(self) -> str:
        return authority.rotation_mark(self.serial, self.stage, self.borrowed)

    @property
    def rotation(self) -> Rotation | None:
        return next((each for each in (CAS, KEYS) if self.stage in each.stages), None)

    def next(self, stage: str = "", borrowed: bool | None = None) -> Mark:
        return Mark(self.serial + 1, stage or self.stage, self.borrowed if borrowed is None else borrowed)


@functools.cache
def mark_of(digest: str) -> Mark | None:
    """The mark has so few forms that its digest tells which."""
    forms = itertools.product(range(MOST_SERIALS), (IDLE, *CAS.stages, *KEYS.stages), (False, True))
    return next((mark for mark in itertools.starmap(Mark, forms) if digest_of(mark.text) == digest), None)


def changing(stage: str, manages_etcd: bool) -> list[str]:
    if stage in KEYS.stages:
        signer = [] if stage == "retire" else [layout.SERVICE_ACCOUNT_KEY]
        return [layout.ROTATION, layout.ENCRYPTION_CONFIG, layout.SERVICE_ACCOUNT_PUBLIC_KEY, *signer]
    pairs = [path for name in _names(manages_etcd) for path in (layout.certificate(name), layout.key(name))]
    return [layout.ROTATION, *([] if stage == IDLE else pairs), *([authority.SIGNER] if stage == "reissue" else [])]


def rearranged(pem: str, stage: str) -> str:
    blocks = certificates.blocks(pem)
    return "".join({"reissue": blocks[::-1], "drop": blocks[:1]}.get(stage, blocks))


def advance(contents: Mapping[str, str], stage: str, supplied: Mapping[str, str], now: datetime) -> dict[str, str]:
    """The cluster's keys in the next stage. The operator's own CAs take the place of new ones."""
    changed = _keys(contents, stage, now) if stage in KEYS.stages else _authorities(contents, stage, supplied, now)
    return {**contents, **changed, layout.ROTATION: _mark(contents).next(stage).text}


def borrow(contents: Mapping[str, str], archive: Mapping[str, str]) -> dict[str, str]:
    config = encryption.borrowing(contents[layout.ENCRYPTION_CONFIG], archive[layout.ENCRYPTION_CONFIG])
    return {**contents, layout.ENCRYPTION_CONFIG: config, layout.ROTATION: _mark(contents).next(borrowed=True).text}


def give_back(contents: Mapping[str, str]) -> dict[str, str]:
    config = encryption.given_back(contents[layout.ENCRYPTION_CONFIG])
    return {**contents, layout.ENCRYPTION_CONFIG: config, layout.ROTATION: _mark(contents).next(borrowed=False).text}


def begin_to_encrypt(contents: Mapping[str, str]) -> dict[str, str]:
    config = encryption.with_first_provider_last(contents[layout.ENCRYPTION_CONFIG])
    return {**contents, layout.ENCRYPTION_CONFIG: config, layout.ROTATION: _mark(contents).next().text}


def _mark(contents: Mapping[str, str]) -> Mark:
    return Mark.of(json.loads(contents[layout.ROTATION]))


def _authorities(contents: Mapping[str, str], stage: str, supplied: Mapping[str, str], now: datetime) -> dict[str, str]:
    result = {}
    for name in _names(manages_etcd=layout.key("etcd/ca") in contents) if stage != IDLE else ():
        paths = layout.certificate(name), layout.key(name)
        new: tuple[str, ...] = ("", "")
        if stage == "trust":
            subject = f"{authority.CA_SUBJECTS[name]}-{now:%Y%m%d%H%M%S}"
            new = tuple(supplied[path] for path in paths) if paths[1] in supplied else certificates.new_ca(subject, now)
        result.update({path: rearranged(contents[path] + more, stage) for path, more in zip(paths, new, strict=True)})
    return {**result, authority.SIGNER: certificates.blocks(result[layout.CA])[0]} if result else {}


def _keys(contents: Mapping[str, str], stage: str, now: datetime) -> dict[str, str]:
    """The old signing key goes as soon as it no longer signs, so the last stage restarts no controller manager."""
    private, public, config = layout.SERVICE_ACCOUNT_KEY, layout.SERVICE_ACCOUNT_PUBLIC_KEY, layout.ENCRYPTION_CONFIG
    signers, trusted = certificates.blocks(contents[private]), certificates.blocks(contents[public])
    if stage == "accept":
        new = authority.new_account_key()
        return {
            private: "".join([*signers, new]),
            public: "".join([*trusted, authority.public_half(new)]),
            config: encryption.with_new_keys(contents[config], now),
        }
    own = authority.public_half(signers[-1])
    if stage == "switch":
        others = [block for block in trusted if block != own]
        return {private: signers[-1], public: "".join([own, *others]), config: encryption.switched(contents[config])}
    return {public: authority.public_half(contents[private]), config: encryption.without_old_keys(contents[config])}


def _names(manages_etcd: bool) -> list[str]:
    return [name for name in authority.CA_SUBJECTS if manages_etcd or name != "etcd/ca"]
