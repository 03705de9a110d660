#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Prove nodes with pods."""

from __future__ import annotations

DOCUMENTATION = r"""
module: proof
short_description: See that a pod starts on a node, is reached, reaches a Service and resolves a name
description:
  - Slipway's roles call it with its slice of the plan, once for each stage. Its action plugin carries the findings
    from one stage to the next.
author: The Slipway maintainers (!UNKNOWN)
extends_documentation_fragment:
  - slipway.k8s.common
  - slipway.k8s.kube
options:
  stage:
    description:
      - V(start) and V(end) make and delete the pods, through the API.
      - V(look_out) probes from a node's own pod, and V(call) reaches other nodes' pods from it.
      - V(judge) fails a node that was not proved. The action plugin does that alone.
    type: str
    required: true
    choices: [start, look_out, call, end, judge]
  nodes:
    description: The nodes to prove; for V(end), those whose events are wanted.
    type: list
    elements: str
  witnesses:
    description: The nodes from whose pods they may be reached.
    type: list
    elements: str
  image:
    description: The pause image.
    type: str
  network_is_yours:
    description: A node that has no network plugin is skipped, unless another node has one.
    type: bool
  awaiting_hooks:
    description: Nodes that are skipped even then, since a posthook may bring the plugin.
    type: list
    elements: str
  network:
    description: The digest of the pod network's manifests, for the host to keep.
    type: str
  pod:
    description: The C(uid) and C(addresses) of this node's pod.
    type: dict
  service_address:
    description: The address of the Service that the pod must reach.
    type: str
  dns_name:
    description: The name that it must resolve.
    type: str
  listen:
    description: Another node's pod will call.
    type: bool
  completes:
    description: The node needs no further proof after this one.
    type: bool
  others:
    description: The pods to reach, by host.
    type: dict
"""

EXAMPLES = r"""
- name: Start a pod on each node
  slipway.k8s.proof:
    from_plan: proof
    stage: start
"""

RETURN = r"""
not_proved:
  description: The parts of the proof that do not apply to the node, each with the reason.
  returned: for V(judge)
  type: list
  elements: str
"""

from typing import Any

from ..module_utils.entry import Call, run_module
from ..module_utils.kube.api.client import KUBE_OPTIONS
from ..module_utils.kube.nodes import proof_pods
from ..module_utils.tasks import proof

STAGES = {"start": proof_pods.start, "look_out": proof.look_out, "call": proof.call_others, "end": proof_pods.end}
OPTIONS = {
    **KUBE_OPTIONS,
    "stage": {"type": "str", "required": True, "choices": [*STAGES, "judge"]},
    **{name: {"type": "list", "elements": "str"} for name in ("nodes", "witnesses", "awaiting_hooks")},
    **{name: {"type": "str"} for name in ("image", "network", "service_address", "dns_name")},
    **{name: {"type": "bool"} for name in ("network_is_yours", "listen", "completes")},
    **{name: {"type": "dict"} for name in ("pod", "others")},
}


def work(call: Call) -> dict[str, Any]:
    return STAGES[call.params["stage"]](call)


def main() -> None:
    run_module(OPTIONS, work)


if __name__ == "__main__":
    main()
