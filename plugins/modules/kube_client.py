#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Install the Kubernetes client library."""

from __future__ import annotations

DOCUMENTATION = r"""
module: kube_client
short_description: Install the Kubernetes client library on a host
description:
  - For the control-plane host that runs the steps on the API when the controller cannot reach it.
author: The Slipway maintainers (!UNKNOWN)
extends_documentation_fragment:
  - slipway.k8s.common
  - slipway.k8s.common.state
"""

EXAMPLES = r"""
- name: Install the client
  slipway.k8s.kube_client:
    from_plan: kube_client
"""

RETURN = r"""
changes:
  description: What was changed, or in check mode would be.
  returned: success
  type: list
  elements: str
  sample: [install package python3-kubernetes]
"""

from ..module_utils.components import kube_client
from ..module_utils.tasks.component import run_components


def main() -> None:
    run_components(kube_client)


if __name__ == "__main__":
    main()
