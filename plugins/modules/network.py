#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Connect the pods of a node."""

from __future__ import annotations

DOCUMENTATION = r"""
module: network
short_description: Connect the pods of a node with a bridge and plain routes
description:
  - Runs a small service that follows the Node objects. It configures the reference bridge plugin with this node's pod
    range, and keeps a route to every other node's.
  - Routes lead only to nodes of the same subnet. The plugins C(bridge), C(host-local), C(loopback) and C(portmap)
    must be in C(/opt/cni/bin).
author: The Slipway maintainers (!UNKNOWN)
extends_documentation_fragment:
  - slipway.k8s.common
  - slipway.k8s.common.state
options:
  node_name:
    description:
      - The name of this host's Node. Required for O(state=present).
    type: str
  address:
    description:
      - This node's address. Required for O(state=present).
    type: str
  endpoint:
    description:
      - The URL of the API. Required for O(state=present).
    type: str
  pod_cidr:
    description:
      - The range of all pods, or two with a comma.
    type: str
    default: 10.244.0.0/16
  ca_file:
    description:
      - The cluster's CA certificate, on the host.
    type: str
    default: /etc/kubernetes/pki/ca.crt
  cert_file:
    description:
      - The certificate of a user who may list and watch Nodes, on the host.
    type: str
    default: /etc/kubernetes/pki/routes.crt
  key_file:
    description:
      - Its key. The module takes charge of both files, and O(state=absent) may delete them.
    type: str
    default: /etc/kubernetes/pki/routes.key
  python:
    description:
      - The service's interpreter. The default is the module's own.
    type: str
  second_address:
    description:
      - In a dual stack, the node's address of the other family.
    type: str
  pod_cache:
    description:
      - On an edge node, the folder where yurthub keeps the kubelet's pods, such as
        C(/etc/kubernetes/cache/kubelet/pods.v1.core). A pod then gets its old address back after a boot.
    type: str
"""

EXAMPLES = r"""
- name: Connect the pods of all nodes
  hosts: nodes
  become: true
  gather_facts: false
  vars:
    api_url: https://192.0.2.10:8443
    pod_cidr: 10.244.0.0/16
    # On each node, the key pair of a user who may list and watch Nodes.
    cert_file: /etc/kubernetes/pki/node-reader.crt
    key_file: /etc/kubernetes/pki/node-reader.key
  tasks:
    - name: Keep the bridge and the routes
      slipway.k8s.network:
        node_name: "{{ inventory_hostname }}"
        address: "{{ ansible_host }}"
        endpoint: "{{ api_url }}"
        pod_cidr: "{{ pod_cidr }}"
        cert_file: "{{ cert_file }}"
        key_file: "{{ key_file }}"
"""

RETURN = r"""
changes:
  description: What was changed, or in check mode would be.
  returned: success
  type: list
  elements: str
  sample: [start slipway-routes]
"""

from typing import Any

from ..module_utils.components import network
from ..module_utils.entry import Call, run_module
from ..module_utils.tasks.component import options_of, reconcile, spec_of

OPTIONS = options_of(network.Spec)


def work(call: Call) -> dict[str, Any]:
    call.params["needs_proof"] = call.params["from_plan"]
    return reconcile(call, network.NAMES, lambda: network.components(spec_of(network.Spec, call.params)))


def main() -> None:
    run_module(OPTIONS, work)


if __name__ == "__main__":
    main()
