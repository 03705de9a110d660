#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Bring registered kubelets into service."""

from __future__ import annotations

DOCUMENTATION = r"""
module: nodes
short_description: Label, taint and certify nodes, and wait until they are Ready
description:
  - Waits until each node is registered, and sets its labels and taints. It removes only those that an earlier
    call listed.
  - Approves a pending C(kubernetes.io/kubelet-serving) request when its requester, subject, usages and every
    alternative name match a listed node. Other requests stay pending and are named in a warning.
  - Check mode never waits.
author: The Slipway maintainers (!UNKNOWN)
extends_documentation_fragment:
  - slipway.k8s.common
  - slipway.k8s.kube
options:
  nodes:
    description: The nodes.
    type: list
    elements: dict
    required: true
    suboptions:
      name:
        description: The Node's name, and the only DNS name that its certificate may have.
        type: str
        required: true
      address:
        description: The only IP address that its certificate may have.
        type: str
        required: true
      second_address:
        description: In a dual stack, the other one.
        type: str
      wait_ready:
        description: If V(false), this node need not be Ready.
        type: bool
        default: true
      labels:
        description: Its labels.
        type: dict
        default: {}
      taints:
        description: Its taints.
        type: list
        elements: dict
        default: []
        suboptions:
          key:
            description: The taint's key.
            type: str
            required: true
          value:
            description: The taint's value.
            type: raw
          effect:
            description: The taint's effect.
            type: str
            required: true
            choices: [NoSchedule, PreferNoSchedule, NoExecute]
      keep:
        description: Of these kinds, what an earlier call listed stays, with a warning.
        type: list
        elements: str
        choices: [labels, taints]
        default: []
      needs_serving_certificate:
        description:
          - Wait until the node has asked for a serving certificate and has been issued it.
          - Set it only for a kubelet that has none, since the others do not ask.
        type: bool
        default: false
  wait_ready:
    description: Wait until the nodes are Ready. They cannot be before a pod network is installed.
    type: bool
    default: true
  drop_tokens:
    description: Delete Slipway's bootstrap tokens once every node is registered and has the certificate it needs.
    type: bool
    default: true
  known:
    description: The names of all nodes that belong in the cluster. Others are named in a warning and left alone.
    type: list
    elements: str
"""

EXAMPLES = r"""
- name: Bring a new worker into service
  slipway.k8s.nodes:
    nodes:
      - name: worker-1
        address: 192.0.2.21
        labels: {topology.kubernetes.io/zone: a}
        taints: [{key: dedicated, value: batch, effect: NoSchedule}]
        needs_serving_certificate: true
"""

RETURN = r"""
changes:
  description: What was changed, or in check mode would be.
  returned: success
  type: list
  elements: str
  sample: [update the labels and taints of worker-1]
nodes:
  description: The listed nodes, each with its C(name), whether it is C(ready), and its kubelet's C(version).
  returned: success
  type: list
  elements: dict
  sample: [{name: worker-1, ready: true, version: v1.34.3}]
lagging:
  description: The nodes that were still awaited.
  returned: when the deadline passed
  type: list
  elements: str
"""

from ..module_utils.entry import run_module
from ..module_utils.kube.api.client import KUBE_OPTIONS
from ..module_utils.kube.nodes.registration import reconcile_nodes

TAINT = {
    "key": {"type": "str", "required": True, "no_log": False},
    "value": {"type": "raw"},
    "effect": {"type": "str", "required": True, "choices": ["NoSchedule", "PreferNoSchedule", "NoExecute"]},
}
NODE = {
    "name": {"type": "str", "required": True},
    "address": {"type": "str", "required": True},
    "second_address": {"type": "str"},
    "wait_ready": {"type": "bool", "default": True},
    "labels": {"type": "dict", "default": {}},
    "taints": {"type": "list", "elements": "dict", "default": [], "options": TAINT},
    "keep": {"type": "list", "elements": "str", "choices": ["labels", "taints"], "default": []},
    "needs_serving_certificate": {"type": "bool", "default": False},
}
OPTIONS = {
    **KUBE_OPTIONS,
    "nodes": {"type": "list", "elements": "dict", "required": True, "options": NODE},
    "wait_ready": {"type": "bool", "default": True},
    "drop_tokens": {"type": "bool", "default": True},
    "known": {"type": "list", "elements": "str"},
}


work = reconcile_nodes


def main() -> None:
    run_module(OPTIONS, work)


if __name__ == "__main__":
    main()
