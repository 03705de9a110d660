"""Taking kubeadm's files out of the way, through a ledger entry that gives them back."""

from __future__ import annotations

import os
from collections.abc import Iterable

from ..inspection import drop_ins
from ..reconcile import ledger
from ..reconcile.ledger import Entry
from ..reconcile.resources import UNIT_DIR, digest_of
from ..records.salvage import SIGNATURE
from ..system import files

NAME = "kubeadm"
SHADOW = f"""{SIGNATURE}. It hides kubeadm's drop-in of this name, also after an upgrade of its package.
[Service]
# Without that drop-in, the package's own unit would start a kubelet that authenticates nobody.
ExecStartPre=/bin/grep --quiet "^{SIGNATURE}" {UNIT_DIR}/%n
"""


def note(digests: dict[str, str]) -> None:
    """Whatever happens to these paths from now on is undone with the entry."""
    entry = ledger.load(NAME) or Entry(NAME, settled=True)
    for path in digests.keys() - entry.files.keys():
        ledger.keep_original(path)
    entry.files.update({path: {"digest": digest, "stamp": None} for path, digest in digests.items()})
    made = (folder for path in digests for folder in files.missing_directories(os.path.dirname(path)))
    entry.directories = sorted({*entry.directories, *made})
    ledger.save(entry)


def take_away(paths: Iterable[str]) -> None:
    digests = dict.fromkeys(paths, "")
    note(digests)
    for path in digests:
        files.remove(path)


def shadow_drop_ins(unit: str) -> None:
    """Those that would start another program than Slipway's unit names. Of two with one name, that in /etc counts."""
    shadows = [f"{UNIT_DIR}/{unit}.service.d/{os.path.basename(path)}" for path in drop_ins.with_own_start(unit)]
    note(dict.fromkeys(shadows, digest_of(SHADOW)))
    for path in shadows:
        files.write(path, SHADOW, 0o644)
