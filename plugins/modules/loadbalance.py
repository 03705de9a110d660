#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Balance the API servers."""

from __future__ import annotations

DOCUMENTATION = r"""
module: loadbalance
short_description: Put HAProxy in front of the API servers
description:
  - Runs the distribution's HAProxy under a unit of its own. It passes TLS through, and checks each server's
    C(/readyz).
  - While any API server is ready, a change is rolled back unless a request through the balancer is answered.
  - With O(virtual_ip), keepalived moves that address to a balancer whose HAProxy runs.
author: The Slipway maintainers (!UNKNOWN)
extends_documentation_fragment:
  - slipway.k8s.common
  - slipway.k8s.common.state
  - slipway.k8s.common.gate
options:
  backends:
    description:
      - The IP address of every API server, by name. Required for O(state=present).
    type: dict
  local:
    description:
      - Be a node's own proxy, on loopback only. A host can have that and a balancer.
    type: bool
    default: false
  port:
    description:
      - The port to listen on.
    type: int
    default: 8443
  backend_port:
    description:
      - The API servers' port.
    type: int
    default: 6443
  virtual_ip:
    description:
      - The address that the balancers share. It needs O(address) and O(interface).
    type: str
  address:
    description:
      - This balancer's own address.
    type: str
  interface:
    description:
      - The interface that gets the virtual address.
    type: str
  peers:
    description:
      - The other balancers' addresses. A healthy balancer restarts only while one of them listens.
    type: list
    elements: str
  router_id:
    description:
      - The VRRP id, unique on the subnet. V(0) takes the last number of the virtual address.
    type: int
    default: 0
  check_cert_file:
    description:
      - A client certificate on the host for the health checks, if the API servers refuse anonymous requests. It needs
        no rights.
    type: str
  check_key_file:
    description:
      - Its key.
    type: str
  extra_args:
    description:
      - More arguments of HAProxy.
    type: list
    elements: str
  keepalived_args:
    description:
      - Flags of keepalived, as a map from name to value. A null value removes a default flag.
    type: dict
  selinux:
    description:
      - Whether to add the SELinux rules that HAProxy needs. By default, they are added if the host has SELinux.
    type: bool
"""

EXAMPLES = r"""
- name: Balance the API servers behind one address
  hosts: balancers
  become: true
  gather_facts: false
  serial: 1
  vars:
    api_servers: {cp1: 192.0.2.11, cp2: 192.0.2.12, cp3: 192.0.2.13}
    virtual_ip: 192.0.2.10
    interface: eth0
  tasks:
    - name: Run HAProxy and keepalived
      slipway.k8s.loadbalance:
        backends: "{{ api_servers }}"
        virtual_ip: "{{ virtual_ip }}"
        interface: "{{ interface }}"
        address: "{{ ansible_host }}"
        peers: "{{ groups.balancers | reject('eq', inventory_hostname) | map('extract', hostvars, 'ansible_host') }}"
"""

RETURN = r"""
changes:
  description: What was changed, or in check mode would be.
  returned: success
  type: list
  elements: str
  sample: [start slipway-haproxy]
"""

from typing import Any

from ..module_utils.components import loadbalance
from ..module_utils.entry import Call, run_module
from ..module_utils.tasks.component import GATE_OPTIONS, options_of, reconcile, spec_of

OPTIONS = {**options_of(loadbalance.Spec), **GATE_OPTIONS}


def work(call: Call) -> dict[str, Any]:
    names = loadbalance.names(call.params["local"])
    return reconcile(call, names, lambda: loadbalance.components(spec_of(loadbalance.Spec, call.params)), True)


def main() -> None:
    run_module(OPTIONS, work)


if __name__ == "__main__":
    main()
