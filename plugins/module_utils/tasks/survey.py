"""The `survey` module's work: all that the plan needs from one host, with no secret and no change."""

from __future__ import annotations

import dataclasses
import glob
import os
import re
import time
from typing import Any

from ..components import etcd, layout
from ..entry import Call
from ..host import facts, files, identity, probes
from ..host.observation import Observation, observe

# A unit by one of these names that the ledger does not know is someone else's.
SHARED_UNIT_NAMES = (
    "containerd",
    "coredns",
    "etcd",
    "kube-apiserver",
    "kube-controller-manager",
    "kube-proxy",
    "kube-scheduler",
    "kubelet",
)


def survey(call: Call) -> dict[str, Any]:
    machine = facts.gather(call.deadline)
    host = observe(call.deadline, units=SHARED_UNIT_NAMES) if machine.systemd and machine.root else Observation()
    problems = {
        name: probes.first_problem([probes.from_record(record) for record in entry.probes])
        for name, entry in host.ledger.items()
        if entry.unit and host.units[entry.unit].active
    }
    return {
        "changed": False,
        "survey": {
            "facts": dataclasses.asdict(machine),
            "host": dataclasses.asdict(host),
            "identity": identity.load() if machine.root else None,
            "problems": {name: problem for name, problem in problems.items() if problem},
            "certificates": _certificates() if machine.root else {},
            "has_etcd_data": os.path.isdir(etcd.WRITE_AHEAD_LOG),
            "time": time.time(),
        },
    }


def _certificates() -> dict[str, str]:
    paths = glob.glob(f"{layout.PKI_DIR}/**/*.crt", recursive=True)
    paths += [layout.KUBELET_CLIENT_CERTIFICATE, layout.KUBELET_SERVING_CERTIFICATE]
    # Only the certificate blocks: the kubelet's files hold its keys too.
    block = r"-----BEGIN CERTIFICATE-----[A-Za-z0-9+/=\s]+-----END CERTIFICATE-----"
    return {path: found.group() + "\n" for path in paths if (found := re.search(block, files.read_text(path)))}
