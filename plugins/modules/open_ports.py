#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Open ports."""

from __future__ import annotations

DOCUMENTATION = r"""
module: open_ports
short_description: Open the cluster's ports in firewalld or ufw
description:
  - It adds a zone and policies to firewalld, or a profile to ufw. The operator's own stay as they are.
  - firewalld is reloaded only to add or remove those. Rules that were in effect but not permanent are put back.
author: The Slipway maintainers (!UNKNOWN)
extends_documentation_fragment:
  - slipway.k8s.common
  - slipway.k8s.common.state
options:
  firewall:
    description:
      - V(firewalld), V(ufw) or V(none). Required for O(state=present).
    type: str
  ports:
    description:
      - Each like V(53/udp) or V(30000-32767/tcp).
    type: list
    elements: str
  trusted:
    description:
      - Ranges whose traffic is accepted and forwarded.
    type: list
    elements: str
  protocols:
    description:
      - IP protocols, such as V(vrrp).
    type: list
    elements: str
"""

EXAMPLES = r"""
- name: Open the API's port
  slipway.k8s.open_ports:
    firewall: firewalld
    ports: [6443/tcp]
"""

RETURN = r"""
changes:
  description: What was changed, or in check mode would be.
  returned: success
  type: list
  elements: str
  sample: [start slipway-firewalld]
"""

from ..module_utils.components import open_ports
from ..module_utils.tasks.component import run_components


def main() -> None:
    run_components(open_ports)


if __name__ == "__main__":
    main()
