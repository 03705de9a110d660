#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""See that the cluster serves."""

from __future__ import annotations

DOCUMENTATION = r"""
module: verify
short_description: See that etcd, the API servers and DNS answer
description:
  - Runs on a control-plane host, with that host's credentials.
  - Slipway's roles call it with its slice of the plan.
author: The Slipway maintainers (!UNKNOWN)
extends_documentation_fragment:
  - slipway.k8s.common
options:
  etcd_endpoints:
    description:
      - URLs of the etcd members that must be healthy.
    type: list
    elements: str
    required: true
  api_servers:
    description:
      - Addresses of the API servers that must be ready.
    type: list
    elements: str
    required: true
  names:
    description:
      - Names that each of them must have in its certificate.
    type: list
    elements: str
    required: true
  endpoint:
    description:
      - The URL at which nodes reach the API.
    type: str
    required: true
  dns_address:
    description:
      - The address of the DNS Service, if it must answer.
    type: str
  dns_name:
    description:
      - The name to ask it for.
    type: str
"""

EXAMPLES = r"""
- name: Verify the cluster
  slipway.k8s.verify:
    from_plan: verify
"""

RETURN = r"""
verified:
  description: What was seen to answer.
  returned: success
  type: list
  elements: str
"""

from ..module_utils.entry import run_module
from ..module_utils.tasks.verify import verify

OPTIONS = {
    "etcd_endpoints": {"type": "list", "elements": "str", "required": True},
    "api_servers": {"type": "list", "elements": "str", "required": True},
    "names": {"type": "list", "elements": "str", "required": True},
    "endpoint": {"type": "str", "required": True},
    "dns_address": {"type": "str"},
    "dns_name": {"type": "str"},
}


def main() -> None:
    run_module(OPTIONS, verify)


if __name__ == "__main__":
    main()
