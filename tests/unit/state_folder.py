"""A host's state and units in a temporary folder."""

import os
import shutil
from pathlib import Path

from ansible_collections.slipway.k8s.plugins.module_utils import layout
from ansible_collections.slipway.k8s.plugins.module_utils.host.reconcile import ledger, named_files, staging
from ansible_collections.slipway.k8s.plugins.module_utils.host.records import identity, lease, pending_hooks, salvage
from ansible_collections.slipway.k8s.plugins.module_utils.host.system import files

FORMAT_1 = Path(__file__).parent / "formats/format1"


def use_empty_state(folder, monkeypatch):
    folders = {
        files: ["STATE_DIR"],
        ledger: ["LEDGER_DIR", "ORIGINALS_DIR"],
        staging: ["STAGING_DIR"],
        named_files: ["KEPT_DIR", "REJECTED_DIR"],
    }
    for module, names in folders.items():
        for name in names:
            monkeypatch.setattr(module, name, str(folder / name))
    # Only root can give files to root, which the reconciler does with another's.
    monkeypatch.setattr(os, "chown", lambda *_owner: None)


def use_state_of_format_1(folder, monkeypatch):
    """Returns the state folder."""
    shutil.copytree(FORMAT_1, folder, dirs_exist_ok=True)
    root = folder / "state"
    monkeypatch.setattr(files, "STATE_DIR", str(root))
    monkeypatch.setattr(ledger, "LEDGER_DIR", str(root / "ledger"))
    monkeypatch.setattr(ledger, "ORIGINALS_DIR", str(root / "originals"))
    for module in (identity, lease, pending_hooks):
        monkeypatch.setattr(module, "PATH", str(root / Path(module.PATH).name))
    monkeypatch.setattr(layout, "BIN_DIR", str(folder / "bin"))
    monkeypatch.setattr(salvage, "UNIT_DIR", str(folder / "units"))
    monkeypatch.setattr(salvage, "ETCD_MEMBERSHIP", str(folder / "membership.env"))
    monkeypatch.setattr(salvage, "KEYS", ())
    monkeypatch.setattr(salvage, "COMPANIONS", {})
    monkeypatch.setattr(salvage, "DATA", {name: (str(folder / name), own) for name, (_, own) in salvage.DATA.items()})
    return root
