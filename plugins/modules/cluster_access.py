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
    kube-router watch NetworkPolicies and what they select, new kubelets obtain a client certificate with a bootstrap
    token, and nodes renew theirs.
  - Keeps the record of deleted nodes, the admission policy C(slipway-revocations).
  - Lets hosts fetch their renewed certificates, and records which those are.
author: The Slipway maintainers (!UNKNOWN)
extends_documentation_fragment:
  - slipway.k8s.common
  - slipway.k8s.kube
options:
  nodes:
    description:
      - The nodes and their certificates. Slipway's own playbooks fill this in, and a play of yours can leave it out.
    type: list
    elements: dict
    default: []
    suboptions:
      name:
        description:
          - The Node's name.
        type: str
        required: true
      certificates:
        description:
          - The fingerprints of its client certificates. They are valid even if a node of that name was once deleted.
        type: list
        elements: str
        required: true
      has_hub:
        description:
          - Whether it is to have the rights of a converted node.
        type: bool
        required: true
      grant:
        description:
          - What the control-plane hosts are to renew for it. An empty one ends its renewals.
        type: dict
  readmit:
    description:
      - If V(false), a deleted node that has not been joined again stays refused.
    type: bool
    default: true
"""

EXAMPLES = r"""
- name: Grant access before the first kubelet starts
  slipway.k8s.cluster_access:
    kubeconfig: ~/.kube/config
  delegate_to: localhost
  run_once: true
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
from ..module_utils.kube.access import SET, access_objects
from ..module_utils.kube.api.changes import Changes
from ..module_utils.kube.api.client import KUBE_OPTIONS, Client
from ..module_utils.kube.edge import hub_rights
from ..module_utils.kube.nodes import renewal_grants, revocations
from ..module_utils.kube.sets.apply import reconcile_set

NODE = {
    "name": {"type": "str", "required": True},
    "certificates": {"type": "list", "elements": "str", "required": True},
    "has_hub": {"type": "bool", "required": True},
    "grant": {"type": "dict"},
}
OPTIONS = {
    **KUBE_OPTIONS,
    "nodes": {"type": "list", "elements": "dict", "default": [], "options": NODE},
    "readmit": {"type": "bool", "default": True},
}


def work(call: Call) -> dict[str, Any]:
    changes, nodes = Changes(call.diff_mode), call.params["nodes"]
    objects = [*access_objects(), *revocations.agent_rights(), *renewal_grants.objects()]
    changes.include(reconcile_set(call, SET, objects))
    client = Client(call)
    revocations.admit(client, changes, {node["name"]: node["certificates"] for node in nodes}, call.params["readmit"])
    renewal_grants.record(client, changes, {node["name"]: node["grant"] for node in nodes if node["grant"] is not None})
    converted = [node["name"] for node in nodes if node["has_hub"] and call.params["readmit"]]
    hub_rights.correct(call, changes, converted, [node["name"] for node in nodes if not node["has_hub"]])
    return changes.result()


def main() -> None:
    run_module(OPTIONS, work)


if __name__ == "__main__":
    main()
