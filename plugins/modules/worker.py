#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Run the agents of a node."""

from __future__ import annotations

DOCUMENTATION = r"""
module: worker
short_description: Run the kubelet and kube-proxy
description:
  - The kubelet gets its certificates by TLS bootstrap, and rotates them.
  - Slipway's roles call it with its slice of the plan.
author: The Slipway maintainers (!UNKNOWN)
extends_documentation_fragment:
  - slipway.k8s.common
  - slipway.k8s.common.state
options:
  version:
    description:
      - For the ledger. Required for O(state=present).
    type: str
  node_name:
    description:
      - The name of the Node. Required for O(state=present).
    type: str
  address:
    description:
      - The node's address. Required for O(state=present).
    type: str
  endpoint:
    description:
      - The URL of the API. Required for O(state=present).
    type: str
  pod_cidr:
    description:
      - The range of all pods. Required for O(state=present).
    type: str
  dns_address:
    description:
      - The address of the DNS Service. Required for O(state=present).
    type: str
  dns_domain:
    description:
      - The cluster's DNS domain.
    type: str
    default: cluster.local
  dns_in_pods:
    description:
      - CoreDNS runs in pods, which the node's guard then keeps to the cluster.
    type: bool
    default: false
  python:
    description:
      - The interpreter of that guard. The default is the module's own.
    type: str
  resolv_conf:
    description:
      - A resolver file of the host's that pods can use.
    type: str
  nameservers:
    description:
      - Name servers for pods, if there is no such file.
    type: list
    elements: str
  cgroup_version:
    description:
      - The host's cgroup version.
    type: int
    default: 2
  proxy_mode:
    description:
      - The mode of kube-proxy.
    type: str
    default: iptables
  taints:
    description:
      - Taints to register with.
    type: list
    elements: dict
  kubelet_args:
    description:
      - Flags of the kubelet, as a map from name to value. A null value removes a default flag.
    type: dict
  kubelet_config:
    description:
      - Merged into the kubelet's configuration.
    type: dict
  kube_proxy_args:
    description:
      - Flags of kube-proxy, as a map from name to value. A null value removes a default flag.
    type: dict
  kube_proxy_config:
    description:
      - Merged into kube-proxy's configuration.
    type: dict
  second_address:
    description:
      - In a dual stack, the node's address of the other family.
    type: str
  runtime_endpoint:
    description:
      - The socket of the CRI runtime.
    type: str
    default: unix:///run/containerd/containerd.sock
  only:
    description:
      - V(kubelet) or V(kube-proxy), to leave the other as it is.
    type: str
  through_hub:
    description:
      - Let kube-proxy read through yurthub.
    type: bool
    default: false
  await_ready:
    description:
      - Roll back unless the Node reports Ready after a restart.
    type: bool
    default: false
"""

EXAMPLES = r"""
- name: Run the kubelet and kube-proxy
  slipway.k8s.worker:
    from_plan: worker
"""

RETURN = r"""
changes:
  description: What was changed, or in check mode would be.
  returned: success
  type: list
  elements: str
  sample: [start kubelet]
"""

from ..module_utils.components import worker
from ..module_utils.entry import run_module
from ..module_utils.tasks.component import options_of
from ..module_utils.tasks.node_steps import run_step


def main() -> None:
    run_module(options_of(worker.Spec), lambda call: run_step("worker", call, call.params))


if __name__ == "__main__":
    main()
