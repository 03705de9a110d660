#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Run the control plane on one host."""

from __future__ import annotations

DOCUMENTATION = r"""
module: control_plane
short_description: Run the API server, the controller manager and the scheduler
description:
  - A healthy API server restarts only while another is ready. If any of the three does not become healthy again, all
    are rolled back.
  - Slipway's roles call it with its slice of the plan.
author: The Slipway maintainers (!UNKNOWN)
extends_documentation_fragment:
  - slipway.k8s.common
  - slipway.k8s.common.state
  - slipway.k8s.common.gate
options:
  version:
    description:
      - For the ledger. Required for O(state=present).
    type: str
  address:
    description:
      - The host's address. Required for O(state=present).
    type: str
  endpoint:
    description:
      - The URL of the API, for C(admin.conf). Required for O(state=present).
    type: str
  etcd_endpoints:
    description:
      - The URLs of etcd. Required for O(state=present).
    type: list
    elements: str
  pod_cidr:
    description:
      - The range of all pods. Required for O(state=present).
    type: str
  service_cidr:
    description:
      - The range of Services. Required for O(state=present).
    type: str
  node_prefix:
    description:
      - The prefix length of each node's pod range.
    type: int
    default: 24
  cluster_name:
    description:
      - The cluster's name.
    type: str
    default: slipway
  dns_domain:
    description:
      - The cluster's DNS domain.
    type: str
    default: cluster.local
  peers:
    description:
      - The other API servers' addresses.
    type: list
    elements: str
  balancers:
    description:
      - The URLs of the balancers, or of the node's proxy. After a restart, a request to each must reach this server.
    type: list
    elements: str
  node_name:
    description:
      - The host's Node. If its kubelet could read that before a restart, it must be able to afterwards.
    type: str
  python:
    description:
      - The interpreter for the agent that has the API server refuse deleted nodes.
    type: str
  referred:
    description:
      - The files that the admission and authorization configurations name.
    type: list
    elements: str
  apiserver_args:
    description:
      - Flags of the API server, as a map from name to value. A null value removes a default flag.
    type: dict
  controller_manager_args:
    description:
      - Flags of the controller manager, as a map from name to value. A null value removes a default flag.
    type: dict
  scheduler_args:
    description:
      - Flags of the scheduler, as a map from name to value. A null value removes a default flag.
    type: dict
  node_prefix_ipv6:
    description:
      - The prefix length of each node's IPv6 pod range.
    type: int
    default: 64
  certificate_seconds:
    description:
      - The life of the certificates that the cluster signs.
    type: int
    default: 31536000
"""

EXAMPLES = r"""
- name: Run the control plane
  slipway.k8s.control_plane:
    from_plan: control_plane
"""

RETURN = r"""
changes:
  description: What was changed, or in check mode would be.
  returned: success
  type: list
  elements: str
  sample: [start kube-apiserver]
"""

from ..module_utils.components import control_plane
from ..module_utils.tasks.component import run_components


def main() -> None:
    run_components(control_plane, gated=True, marks_formed=True)


if __name__ == "__main__":
    main()
