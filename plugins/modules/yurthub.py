#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Run OpenYurt's yurthub."""

from __future__ import annotations

DOCUMENTATION = r"""
module: yurthub
short_description: Run OpenYurt's yurthub on a node, as a service or a static pod
description:
  - The hub opens no port before its certificate is approved. For a new hub, call this with O(wait=false), then
    M(slipway.k8s.edge_nodes), then this again. M(slipway.k8s.kubelet_redirect) then sends the kubelet through it.
  - The service needs the program C(yurthub), which M(slipway.k8s.binaries) delivers. It starts at boot, and restarts
    when its settings change.
  - Only root can use the hub's ports, which takes nftables and Linux 5.12. A relay takes all others from the hub's
    address to the API, with their own credentials.
  - Certificates and a cache that were there before the first call are discarded. Removal takes them too, and is
    refused while the kubelet is redirected.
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
      - The node's address. Required for O(state=present).
    type: str
  servers:
    description:
      - The URL of every API server. Required for O(state=present).
    type: list
    elements: str
  version:
    description:
      - The hub's version, by which its flags are chosen.
    type: str
    default: 1.7.0
  mode:
    description:
      - V(cloud) has no cache, and so no autonomy.
    type: str
    default: edge
    choices: [edge, cloud]
  pool:
    description:
      - The node pool. The default is the mode's name.
    type: str
  form:
    description:
      - A systemd service, or a static pod.
    type: str
    default: service
    choices: [service, pod]
  image:
    description:
      - The image. Required for O(form=pod).
    type: str
  bootstrap:
    description:
      - Use the kubelet's certificate, or get one with O(token).
    type: str
    default: kubelet
    choices: [kubelet, token]
  token:
    description:
      - A bootstrap token. It is kept on the host only until the hub is ready.
      - Needed again with O(renew), a new CA, or O(servers) that lack the one at which the hub joined.
    type: str
  dummy_interface:
    description:
      - Send pods to the hub, at an address of its own. The default is whether O(address) is IPv4.
    type: bool
  interface:
    description:
      - The interface for that address. The default is V(hub-dummy0), or V(lo) on a kernel without dummy interfaces.
    type: str
  python:
    description:
      - The interpreter of the guard and the relay. The default is the module's own.
    type: str
  static_pod_dir:
    description:
      - The default is the running kubelet's.
    type: str
  ready_seconds:
    description:
      - How long the hub may take to become ready.
    type: int
    default: 120
  selinux:
    description:
      - Whether the static pod gets the SELinux type that may use the host's folders. By default, it does if the host
        has SELinux.
    type: bool
  renew:
    description:
      - Discard the hub's certificates, so that it asks for new ones.
    type: bool
    default: false
  wait:
    description:
      - Wait until the hub is ready, and roll a failed change back.
    type: bool
    default: true
  extra_args:
    description:
      - Flags of yurthub, as a map from name to value. A null value removes a default flag.
    type: dict
"""

EXAMPLES = r"""
- name: Run yurthub on nodes that are in the cluster already
  hosts: shops
  become: true
  gather_facts: false
  vars:
    kubeconfig: ~/.kube/config
    api_servers: ["https://192.0.2.11:6443"]
  tasks:
    - name: Send the program
      slipway.k8s.binaries:
        releases: {yurthub: 1.7.0}

    - name: Start the hub
      slipway.k8s.yurthub:
        node_name: "{{ inventory_hostname }}"
        address: "{{ ansible_host }}"
        servers: "{{ api_servers }}"
        wait: false

    - name: Look for its certificate
      ansible.builtin.stat:
        path: /var/lib/yurthub/pki/yurthub-server-current.pem
        get_checksum: false
      register: certificate

    - name: Grant it its rights, and approve its certificate
      slipway.k8s.edge_nodes:
        kubeconfig: "{{ kubeconfig }}"
        nodes:
          - name: "{{ inventory_hostname }}"
            address: "{{ hostvars[inventory_hostname].ansible_host }}"
            needs_certificate: "{{ not certificate.stat.exists }}"
        mark: false
      delegate_to: localhost
      become: false
      throttle: 1

    - name: Wait until the hub is ready
      slipway.k8s.yurthub:
        node_name: "{{ inventory_hostname }}"
        address: "{{ ansible_host }}"
        servers: "{{ api_servers }}"
"""

RETURN = r"""
changes:
  description: What was changed, or in check mode would be.
  returned: success
  type: list
  elements: str
  sample: [start yurthub]
"""

from ..module_utils.components import yurthub
from ..module_utils.entry import run_module
from ..module_utils.tasks.component import options_of
from ..module_utils.tasks.edge.yurthub import manage

OPTIONS = {
    **options_of(yurthub.Spec),
    "mode": {"type": "str", "default": "edge", "choices": ["edge", "cloud"]},
    "form": {"type": "str", "default": "service", "choices": ["service", "pod"]},
    "bootstrap": {"type": "str", "default": "kubelet", "choices": ["kubelet", "token"]},
    "token": {"type": "str", "no_log": True},
    "dummy_interface": {"type": "bool"},
    "interface": {"type": "str"},
    "renew": {"type": "bool", "default": False},
    "wait": {"type": "bool", "default": True},
}
work = manage


def main() -> None:
    run_module(OPTIONS, work)


if __name__ == "__main__":
    main()
