#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Run containerd."""

from __future__ import annotations

DOCUMENTATION = r"""
module: runtime
short_description: Run containerd, with runc, the CNI plugins and images
description:
  - Runs containerd under systemd, and loads image archives into it.
  - Slipway's roles call it with its slice of the plan.
author: The Slipway maintainers (!UNKNOWN)
extends_documentation_fragment:
  - slipway.k8s.common
  - slipway.k8s.common.state
options:
  containerd_version:
    description:
      - Without it, the host has a runtime of the operator's, and gets only the plugins and images.
    type: str
  runc_version:
    description:
      - For the ledger.
    type: str
  cni_plugins_version:
    description:
      - For the ledger. Required for O(state=present).
    type: str
  pause_image:
    description:
      - The image that holds a pod's namespaces.
    type: str
    default: registry.k8s.io/pause:3.10
  restrict_oom_score:
    description:
      - For a host that may not lower out-of-memory scores.
    type: bool
    default: false
  images:
    description:
      - Image archives on the host.
    type: list
    elements: str
  await_node:
    description:
      - A Node that must be Ready after a restart of containerd.
    type: str
  extra_args:
    description:
      - Flags of containerd, as a map from name to value. A null value removes a default flag.
    type: dict
  image_names:
    description:
      - The images in those archives, which are pinned.
    type: list
    elements: str
  image_loader:
    description:
      - The command that loads an archive, if not C(ctr).
    type: list
    elements: str
  images_from_software:
    description:
      - Whether some archives are from C(slipway_software). The host notes it, so that they stay if that is unset.
    type: bool
    default: false
  registries:
    description:
      - By registry, its C(mirrors), C(insecure) and the text of its C(ca).
    type: dict
  registry_files:
    description:
      - Files under C(/etc/containerd/certs.d) that stay as they are.
    type: list
    elements: str
  has_logins:
    description:
      - Whether C(/etc/containerd/logins.toml) is delivered.
    type: bool
    default: false
  no_proxy:
    description:
      - What is reached directly. Given only if C(/etc/containerd/proxy.env) is delivered.
    type: list
    elements: str
"""

EXAMPLES = r"""
- name: Run the container runtime
  slipway.k8s.runtime:
    from_plan: runtime
"""

RETURN = r"""
changes:
  description: What was changed, or in check mode would be.
  returned: success
  type: list
  elements: str
  sample: [start containerd]
"""

from ..module_utils.components import runtime
from ..module_utils.tasks.component import run_components


def main() -> None:
    run_components(runtime)


if __name__ == "__main__":
    main()
