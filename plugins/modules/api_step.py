#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Internal: take a step of the plan on the API, where the controller cannot reach that."""

from __future__ import annotations

DOCUMENTATION = r"""
module: api_step
short_description: Internal. Take a step of the plan on the API, where the controller cannot reach that
description:
  - Internal to Slipway's playbooks and roles, and free to change in any release.
author: The Slipway maintainers (!UNKNOWN)
extends_documentation_fragment:
  - slipway.k8s.common
  - slipway.k8s.common.named_call
"""

EXAMPLES = r"""
# Use the playbooks, or the roles of the node types.
"""

from typing import TYPE_CHECKING

from ..module_utils.named_call import main

# Ansible sends a host the files that a module imports. It then loads only those that the step needs.
# `make derive` writes this list.
if TYPE_CHECKING:
    from ..module_utils.kube import metrics
    from ..module_utils.kube.nodes import departures
    from ..module_utils.kube.nodes import drain
    from ..module_utils.kube.nodes import proof_pods
    from ..module_utils.kube.nodes import registration
    from ..module_utils.kube.nodes import runtime_classes
    from ..module_utils.kube.nodes import stale_pods
    from ..module_utils.kube.nodes import stale_tokens
    from ..module_utils.kube.nodes import tokens
    from ..module_utils.kube import policy_warning

if __name__ == "__main__":
    main()
