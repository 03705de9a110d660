#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Grant Slipway's identities their permissions."""

from __future__ import annotations

DOCUMENTATION = r"""
module: cluster_access
short_description: Grant the identities that Slipway issues their permissions
description:
  - Applies the set C(slipway-access).
  - It lets the API server reach kubelets, CoreDNS watch Services and their endpoints, the route keeper watch Nodes,
    new kubelets obtain a client certificate with a bootstrap token, and nodes renew theirs.
author: The Slipway maintainers (!UNKNOWN)
extends_documentation_fragment:
  - slipway.k8s.common
  - slipway.k8s.kube
"""

EXAMPLES = r"""
- name: Grant access before the first kubelet starts
  slipway.k8s.cluster_access:
"""

RETURN = r"""
changes:
  description: What was changed, or in check mode would be.
  returned: success
  type: list
  elements: str
  sample: ["create ClusterRole slipway:routes"]
"""

from typing import Any

from ..module_utils.entry import Call, run_module
from ..module_utils.kube.access import access_objects
from ..module_utils.kube.apply import reconcile_set
from ..module_utils.kube.client import KUBE_OPTIONS

OPTIONS = KUBE_OPTIONS


def work(call: Call) -> dict[str, Any]:
    return reconcile_set(call, "slipway-access", access_objects())


def main() -> None:
    run_module(OPTIONS, work)


if __name__ == "__main__":
    main()
