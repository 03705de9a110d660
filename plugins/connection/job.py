# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Reaching a node through the Kubernetes API."""

from __future__ import annotations

DOCUMENTATION = r"""
name: job
short_description: Run modules on a node in a privileged Job, where there is no SSH
author: The Slipway maintainers (!UNKNOWN)
description:
  - Each module call is one Job in C(kube-system), pinned to the node, with a name of its own. It enters the host's
    namespaces and runs the module with the host's Python. The Job is removed afterwards.
  - The node must be Ready, and the API server must reach its kubelet, since the answer comes through the pod's log.
  - It carries no files. Have the node download programs with C(slipway_pull_from_mirror).
options:
  kubeconfig:
    description: An administrator's kubeconfig, on the controller.
    type: path
    vars:
      - name: slipway_kubeconfig
  node:
    description: The name of the Node.
    type: str
    vars:
      - name: inventory_hostname
  node_name:
    description: The name of the Node, if it is not the inventory's.
    type: str
    vars:
      - name: slipway_node_name
  image:
    description: An image with C(sh) and C(nsenter).
    type: str
    vars:
      - name: slipway_job_image
  remote_user:
    description: The Job always runs as root, so C(become) needs no sudo.
    type: str
    default: root
    choices: [root]
"""

EXAMPLES = r"""
- name: Reach a node that has no SSH
  hosts: edge1
  connection: slipway.k8s.job
  gather_facts: false
  vars:
    slipway_kubeconfig: /etc/kubernetes/admin.conf
  tasks:
    - name: See that its Python answers
      ansible.builtin.ping:
"""

from typing import Any

from ansible.errors import AnsibleConnectionFailure, AnsibleError
from ansible.plugins.connection import ConnectionBase

from ..module_utils.errors import SlipwayError
from ..plugin_utils import jobs
from ..plugin_utils.settings.inventory import parse_variable

NO_FILES = "A Job carries no files. Set slipway_pull_from_mirror to true, or slipway_yurthub_form to pod."


class Connection(ConnectionBase):
    transport = "slipway.k8s.job"
    has_pipelining = True
    always_pipeline_modules = True

    def _connect(self) -> Connection:
        return self

    def is_pipelining_enabled(self, wrap_async: bool = False) -> bool:
        return True

    def exec_command(self, cmd: str, in_data: bytes | None = None, sudoable: bool = True) -> tuple[int, bytes, bytes]:
        if not self.get_option("kubeconfig"):
            raise AnsibleError("The connection slipway.k8s.job needs slipway_kubeconfig.")
        node = (self.get_option("node_name") or self.get_option("node")).lower()
        image = parse_variable("slipway_job_image", self.get_option("image"))
        try:
            status, log = jobs.run(self.get_option("kubeconfig"), node, image, cmd, in_data or b"")
        except SlipwayError as error:
            raise AnsibleConnectionFailure(str(error)) from None
        # A pod's log has both streams in one.
        return status, log.encode(), log[-2000:].encode() if status else b""

    def put_file(self, in_path: str, out_path: str) -> Any:
        raise AnsibleError(NO_FILES)

    def fetch_file(self, in_path: str, out_path: str) -> Any:
        raise AnsibleError(NO_FILES)

    def reset(self) -> None:
        pass

    def close(self) -> None:
        pass
