#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Point the kubelet at yurthub."""

from __future__ import annotations

DOCUMENTATION = r"""
module: kubelet_redirect
short_description: Point the kubelet at yurthub, and back
description:
  - The node must have a hub, which the example of M(slipway.k8s.yurthub) sets up.
  - Waits until the hub is ready, adds a systemd drop-in, and restarts the kubelet. If the Node does not report Ready,
    the kubelet is put back and the module fails.
  - It asks systemd how the kubelet is started, and changes none of the kubelet's own files.
  - O(state=absent) also restarts the containers that hold the hub's address.
author: The Slipway maintainers (!UNKNOWN)
extends_documentation_fragment:
  - slipway.k8s.common
  - slipway.k8s.common.state
options:
  node_name:
    description:
      - The name of this host's Node. Required for O(state=present).
    type: str
  ready_seconds:
    description:
      - How long the hub, and then the Node, may take to become ready.
    type: int
    default: 120
  wait_ready:
    description:
      - If V(false), the kubelet must report, but its Node need not be Ready.
    type: bool
    default: true
"""

EXAMPLES = r"""
- name: Make edge nodes of the nodes where yurthub runs
  hosts: shops
  become: true
  gather_facts: false
  serial: 1
  vars:
    kubeconfig: ~/.kube/config
  tasks:
    - name: Send the kubelet through the hub
      slipway.k8s.kubelet_redirect:
        node_name: "{{ inventory_hostname }}"

    - name: Label the Node for OpenYurt
      slipway.k8s.edge_nodes:
        kubeconfig: "{{ kubeconfig }}"
        nodes:
          - name: "{{ inventory_hostname }}"
            address: "{{ hostvars[inventory_hostname].ansible_host }}"
      delegate_to: localhost
      become: false
"""

RETURN = r"""
changes:
  description: What was changed, or in check mode would be.
  returned: success
  type: list
  elements: str
  sample: [restart the kubelet]
"""

from ..module_utils.entry import STATE_OPTION, run_module
from ..module_utils.tasks.edge.kubelet_redirect import manage

OPTIONS = {
    **STATE_OPTION,
    "node_name": {"type": "str"},
    "ready_seconds": {"type": "int", "default": 120},
    "wait_ready": {"type": "bool", "default": True},
}
work = manage


def main() -> None:
    run_module(OPTIONS, work, required_if=[("state", "present", ["node_name"])])


if __name__ == "__main__":
    main()
