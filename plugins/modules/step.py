#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Internal: take a step of the plan on a host."""

from __future__ import annotations

DOCUMENTATION = r"""
module: step
short_description: Internal. Take a step of the plan on a host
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
    from ..module_utils.components import backup_schedule
    from ..module_utils.components import control_plane
    from ..module_utils.components import dns_settings
    from ..module_utils.components import etcd_fence
    from ..module_utils.components import kernel
    from ..module_utils.components import kube_client
    from ..module_utils.components import loadbalance
    from ..module_utils.components import metrics
    from ..module_utils.components import network
    from ..module_utils.components import network_policy
    from ..module_utils.components import open_ports
    from ..module_utils.components import preparation
    from ..module_utils.components import renewal
    from ..module_utils.components import runtime
    from ..module_utils.components import worker
    from ..module_utils.kube.nodes import stale_tokens
    from ..module_utils.tasks.adoption import adoption_files
    from ..module_utils.tasks.adoption import adoption_objects
    from ..module_utils.tasks.adoption import turn
    from ..module_utils.tasks.backups import backup
    from ..module_utils.tasks.backups import backup_copy
    from ..module_utils.tasks.backups import restore
    from ..module_utils.tasks import cleanup
    from ..module_utils.tasks import components
    from ..module_utils.tasks import credentials
    from ..module_utils.tasks.diagnosis import of_api
    from ..module_utils.tasks.diagnosis import of_host
    from ..module_utils.tasks.etcd import etcd_members
    from ..module_utils.tasks.etcd import etcd_upkeep
    from ..module_utils.tasks.etcd import recover
    from ..module_utils.tasks import evictions
    from ..module_utils.tasks import granting
    from ..module_utils.tasks import hooks
    from ..module_utils.tasks import lease
    from ..module_utils.tasks import maintenance
    from ..module_utils.tasks import pod_tokens
    from ..module_utils.tasks import proof
    from ..module_utils.tasks import reboot
    from ..module_utils.tasks import rewriting
    from ..module_utils.tasks import secrets
    from ..module_utils.tasks import software
    from ..module_utils.tasks import verify

if __name__ == "__main__":
    main()
