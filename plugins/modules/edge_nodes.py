#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The cluster's side of an OpenYurt conversion."""

from __future__ import annotations

DOCUMENTATION = r"""
module: edge_nodes
short_description: Grant yurthub its rights, approve its certificates and label its node
description:
  - The examples of M(slipway.k8s.yurthub) and M(slipway.k8s.kubelet_redirect) show its place in a conversion.
  - Approves a hub's request only when its requester, subject, usages and every alternative name match a listed node.
  - Sets OpenYurt's labels together, as the node itself, which is how yurt-manager accepts them. The kubeconfig's user
    must be allowed to impersonate.
  - Only the nodes that were listed as converted have the hub's rights, until they are listed with the mode V(none).
  - From Kubernetes 1.30 on, it keeps the control plane from evicting the pods of an edge node that is offline.
author: The Slipway maintainers (!UNKNOWN)
extends_documentation_fragment:
  - slipway.k8s.common
  - slipway.k8s.kube
options:
  nodes:
    description:
      - The nodes.
    type: list
    elements: dict
    required: true
    suboptions:
      name:
        description:
          - The Node's name.
        type: str
        required: true
      address:
        description:
          - Its address.
        type: str
        required: true
      mode:
        description:
          - V(none) removes the labels and annotations.
        type: str
        default: edge
        choices: [edge, cloud, none]
      pool:
        description:
          - Its node pool. The default is the mode's name.
        type: str
      bootstrap:
        description:
          - How its hub gets a client certificate.
        type: str
        default: kubelet
        choices: [kubelet, token]
      token_id:
        description:
          - The first six characters of the hub's join token.
        type: str
      needs_certificate:
        description:
          - Wait for the hub's request.
        type: bool
        default: false
      age:
        description:
          - Seconds since the hub was started. A request from before that is not the awaited one.
        type: int
        default: 60
      wait_ready:
        description:
          - Wait until the Node is Ready.
        type: bool
        default: true
  mark:
    description:
      - Set the labels and annotations. Use V(false) before the kubelet is redirected.
    type: bool
    default: true
  drop_tokens:
    description:
      - Delete Slipway's bootstrap tokens.
    type: bool
    default: false
  request_seconds:
    description:
      - How long to wait for a hub's request.
    type: int
    default: 60
"""

EXAMPLES = r"""
- name: Approve a new hub
  slipway.k8s.edge_nodes:
    kubeconfig: ~/.kube/config
    nodes: [{name: shop-1, address: 198.51.100.5, needs_certificate: true}]
    mark: false
  delegate_to: localhost
"""

RETURN = r"""
changes:
  description: What was changed, or in check mode would be.
  returned: success
  type: list
  elements: str
  sample: [update the OpenYurt labels and annotations of shop-1]
"""

from ..module_utils.entry import run_module
from ..module_utils.kube.api.client import KUBE_OPTIONS
from ..module_utils.kube.edge.edge_nodes import reconcile_edge_nodes

NODE = {
    "name": {"type": "str", "required": True},
    "address": {"type": "str", "required": True},
    "mode": {"type": "str", "default": "edge", "choices": ["edge", "cloud", "none"]},
    "pool": {"type": "str"},
    "bootstrap": {"type": "str", "default": "kubelet", "choices": ["kubelet", "token"]},
    "token_id": {"type": "str", "no_log": False},
    "needs_certificate": {"type": "bool", "default": False},
    "age": {"type": "int", "default": 60},
    "wait_ready": {"type": "bool", "default": True},
}
OPTIONS = {
    **KUBE_OPTIONS,
    "nodes": {"type": "list", "elements": "dict", "required": True, "options": NODE},
    "mark": {"type": "bool", "default": True},
    "drop_tokens": {"type": "bool", "default": False},
    "request_seconds": {"type": "int", "default": 60},
}
work = reconcile_edge_nodes


def main() -> None:
    run_module(OPTIONS, work)


if __name__ == "__main__":
    main()
