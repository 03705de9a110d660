"""The `etcd` module's work."""

from __future__ import annotations

import contextlib
import dataclasses
import os
from typing import Any

from ..components import etcd, layout
from ..entry import Call
from ..host import files, ledger
from ..host.resources import Component
from ..host.snapshot import Snapshot
from .component import reconcile, spec_of


def manage(call: Call) -> dict[str, Any]:
    result = reconcile(call, etcd.NAMES, lambda: _components(call), marks_formed=True)
    if call.params["state"] == "absent" and call.params["delete_data"] and os.path.isdir(etcd.WRITE_AHEAD_LOG):
        if not call.check_mode:
            files.empty_directory(layout.ETCD_DATA_DIR)
            with contextlib.suppress(OSError):  # it may be a mount point
                os.rmdir(layout.ETCD_DATA_DIR)
        result["changes"].append(f"delete the data in {layout.ETCD_DATA_DIR}")
        result["changed"] = True
    return result


def _components(call: Call) -> list[Component]:
    spec = spec_of(etcd.Spec, call.params)
    entry = ledger.load("etcd")
    has_served = entry is not None and (entry.settled or Snapshot("etcd").exists())
    return etcd.components(dataclasses.replace(spec, bootstrap=spec.bootstrap and not has_served))
