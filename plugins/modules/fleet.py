#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Reconcile a fleet of clusters. The action plugin does all of the work."""

from __future__ import annotations

DOCUMENTATION = r"""
module: fleet
short_description: Bring every cluster of a fleet to what its record and its channel say
description:
  - Runs once, on the controller, and starts a provider's playbook for each cluster that needs one.
  - It has no options. It reads C(slipway_fleet_dir) and the other C(slipway_fleet_) variables.
  - It fails if a cluster has problems, after all the others have had their turn.
  - In check mode it prints the queue with the reasons, and writes nothing.
author: The Slipway maintainers (!UNKNOWN)
requirements:
  - ansible-runner, when a cluster needs a run
  - git 2.30 or later, for channels in git
"""

EXAMPLES = r"""
- name: Reconcile the fleet
  slipway.k8s.fleet:
  vars:
    slipway_fleet_dir: /srv/fleet/clusters
    slipway_fleet_status_dir: /var/lib/slipway-fleet
    slipway_fleet_channels:
      stable: {git: "https://git.example.com/platform/channel.git", revision: main}
    slipway_fleet_environments: [test, production]
"""

RETURN = r"""
fleet:
  description: A summary of the last pass.
  returned: unless the variables are refused
  type: dict
  contains:
    counts:
      description: The number of clusters in each state.
      type: dict
    queue:
      description: The clusters that still need a run, in order.
      type: list
      elements: str
    succeeded:
      description: The clusters whose run succeeded.
      type: list
      elements: str
    failing:
      description: The clusters that failed, are backing off, or have a broken record or channel.
      type: list
      elements: str
    status_file:
      description: The JSON file with every cluster's status. Check mode does not write it.
      type: str
"""
