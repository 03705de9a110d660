#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Create and delete kubelet bootstrap tokens."""

from __future__ import annotations

DOCUMENTATION = r"""
module: bootstrap_token
short_description: Create and delete the tokens with which kubelets join
description:
  - The token is good for authentication only, as a member of C(system:bootstrappers:slipway).
  - Tokens that Slipway did not make are never changed or deleted.
author: The Slipway maintainers (!UNKNOWN)
extends_documentation_fragment:
  - slipway.k8s.common
  - slipway.k8s.common.state
  - slipway.k8s.kube
options:
  token:
    description:
      - Six lower-case letters or digits, a dot, and sixteen more.
      - Required for O(state=present). Without it, O(state=absent) deletes every token that Slipway made.
    type: str
  ttl:
    description:
      - Seconds until the token expires. An existing token is renewed once less than half of this is left.
    type: int
    default: 1800
"""

EXAMPLES = r"""
- name: Let kubelets join for ten minutes
  slipway.k8s.bootstrap_token:
    token: "{{ join_token }}"
    ttl: 600

- name: Delete all of Slipway's tokens
  slipway.k8s.bootstrap_token:
    state: absent
"""

RETURN = r"""
changes:
  description: What was changed, or in check mode would be.
  returned: success
  type: list
  elements: str
  sample: [create Secret kube-system/bootstrap-token-07401b]
"""

from ..module_utils.entry import STATE_OPTION, run_module
from ..module_utils.kube.api.client import KUBE_OPTIONS
from ..module_utils.kube.nodes.tokens import reconcile_token

OPTIONS = {
    **KUBE_OPTIONS,
    **STATE_OPTION,
    "token": {"type": "str", "no_log": True},
    "ttl": {"type": "int", "default": 1800},
}


work = reconcile_token


def main() -> None:
    run_module(OPTIONS, work, required_if=[("state", "present", ["token"])])


if __name__ == "__main__":
    main()
