#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Serve cluster DNS."""

from __future__ import annotations

DOCUMENTATION = r"""
module: coredns
short_description: Serve cluster DNS with CoreDNS, on hosts or in pods
description:
  - For CoreDNS on hosts, call it with O(mode=binary) on each of them, and once with O(mode=service). For pods, call
    it once with O(mode=pod).
  - O(mode=binary) needs the program C(coredns), and in C(/etc/kubernetes/pki) the cluster's C(ca.crt) and the key
    pair C(coredns). With several O(servers) it also needs the pair C(dns-endpoints). M(slipway.k8s.cluster_access)
    grants their rights.
  - Only V(service) and V(pod) use the Kubernetes API and its library.
author: The Slipway maintainers (!UNKNOWN)
extends_documentation_fragment:
  - slipway.k8s.common
  - slipway.k8s.common.state
  - slipway.k8s.common.gate
  - slipway.k8s.kube
options:
  mode:
    description:
      - V(binary) runs CoreDNS under systemd, on port 1053, for the cluster's nodes and pods only.
      - V(service) puts the Service C(kube-dns) in front of such hosts.
      - V(pod) runs a Deployment behind that Service.
      - V(edge) runs CoreDNS for one node's pods. It reads through yurthub, and takes the requests for that Service.
    type: str
    default: binary
    choices: [binary, service, pod, edge]
  domain:
    description:
      - The cluster's DNS domain.
    type: str
    default: cluster.local
  upstreams:
    description:
      - Addresses of the name servers for all other names.
    type: list
    elements: str
  zones:
    description:
      - Zones that have name servers of their own, as a map from the zone to a list of addresses, each with an
        optional port. A range stands for its reverse zones.
    type: dict
  hosts:
    description:
      - Fixed names, as a map from the name to an address or a list of them.
    type: dict
  extra:
    description:
      - Corefile text, with plugins for the main server block, and server blocks of your own.
      - A Corefile that has O(zones), O(hosts) or O(extra) is first tried in a CoreDNS that serves nobody.
    type: str
  extra_args:
    description:
      - Flags of CoreDNS, for V(binary), as a map from name to value. A null value removes a default flag.
    type: dict
  version:
    description:
      - The version of the program, for the ledger.
    type: str
  address:
    description:
      - The address to listen on. Required for V(binary).
    type: str
  endpoint:
    description:
      - The URL of the API. Required for V(binary).
    type: str
  python:
    description:
      - The interpreter of the guard, and of the helper that takes dead servers out of the Service. The default is the
        module's own.
    type: str
  servers:
    description:
      - The addresses of all hosts that run CoreDNS. Required for V(service).
    type: list
    elements: str
  service_address:
    description:
      - The Service's address.
    type: str
    default: 10.96.0.10
  image:
    description:
      - The image. Required for V(pod).
    type: str
  replicas:
    description:
      - The number of pods.
    type: int
    default: 2
  port:
    description:
      - The port at which the pods listen, 53 or 5353.
    type: int
    default: 5353
  pod_cidr:
    description:
      - The pods' ranges. Required for V(edge). V(binary) also learns the nodes and pods from the API.
    type: str
  service_cidr:
    description:
      - The Services' ranges. Their reverse names, and those of O(pod_cidr), stay the cluster's inside O(zones).
    type: str
"""

EXAMPLES = r"""
- name: Serve cluster DNS
  hosts: localhost
  gather_facts: false
  vars:
    kubeconfig: ~/.kube/config
    image: registry.k8s.io/coredns/coredns:v1.14.7
    name_servers: [192.0.2.53]
  tasks:
    - name: Run CoreDNS in pods
      slipway.k8s.coredns:
        kubeconfig: "{{ kubeconfig }}"
        mode: pod
        image: "{{ image }}"
        upstreams: "{{ name_servers }}"
"""

RETURN = r"""
changes:
  description: What was changed, or in check mode would be.
  returned: success
  type: list
  elements: str
  sample: [create Deployment kube-system/coredns]
"""

from ..module_utils.components import coredns
from ..module_utils.entry import run_module
from ..module_utils.kube.api.client import KUBE_OPTIONS
from ..module_utils.tasks.component import GATE_OPTIONS, options_of
from ..module_utils.tasks.dns import manage

OPTIONS = {
    **options_of(coredns.Spec),
    **GATE_OPTIONS,
    **KUBE_OPTIONS,
    "mode": {"type": "str", "default": "binary", "choices": ["binary", "service", "pod", "edge"]},
}
work = manage


def main() -> None:
    run_module(OPTIONS, work)


if __name__ == "__main__":
    main()
