#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Send programs to a host."""

from __future__ import annotations

DOCUMENTATION = r"""
module: binaries
short_description: Send the programs of official releases to a host
description:
  - The controller fetches each release once, checks it against its published checksum and keeps it in
    C(~/.cache/slipway).
  - Only files that differ are sent. They wait in a staging area until the module of their component installs them.
author: The Slipway maintainers (!UNKNOWN)
extends_documentation_fragment:
  - slipway.k8s.common
options:
  releases:
    description:
      - The version of each release to send. The names are C(etcd), C(coredns), C(containerd), C(runc),
        C(cni-plugins), C(kubelet), C(kubectl), C(yurthub) and those of the C(kube-) programs.
    type: dict
  mirror:
    description:
      - A mirror of the official releases. The default is C(slipway_mirror).
    type: str
  bundle:
    description:
      - A bundle, or a controller folder with the layout of a mirror. The default is C(slipway_bundle).
    type: str
  inspect:
    description:
      - Set by the action plugin.
    type: list
    elements: str
  uploads:
    description:
      - Set by the action plugin.
    type: list
    elements: dict
  downloads:
    description:
      - Set by the action plugin.
    type: list
    elements: dict
"""

EXAMPLES = r"""
- name: Send etcd
  slipway.k8s.binaries:
    releases: {etcd: 3.6.14}
"""

RETURN = r"""
changes:
  description: What was changed, or in check mode would be.
  returned: success
  type: list
  elements: str
  sample: [send /usr/local/bin/etcd]
"""

from ..module_utils.entry import run_module
from ..module_utils.tasks.delivery import receive_binaries

OPTIONS = {
    "releases": {"type": "dict"},
    "mirror": {"type": "str"},
    "bundle": {"type": "str"},
    "inspect": {"type": "list", "elements": "str"},
    "downloads": {"type": "list", "elements": "dict"},
    "uploads": {"type": "list", "elements": "dict"},
}
work = receive_binaries


def main() -> None:
    run_module(OPTIONS, work)


if __name__ == "__main__":
    main()
