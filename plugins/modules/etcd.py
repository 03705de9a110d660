#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Run one etcd member."""

from __future__ import annotations

DOCUMENTATION = r"""
module: etcd
short_description: Run one member of an etcd cluster
description:
  - Runs etcd under systemd, with mutual TLS towards clients and peers, as the user C(etcd), which it makes if
    the host has none. The certificates may be for root alone, since etcd reads copies that are made at each start.
  - A healthy member restarts only while the others hold quorum without it. If it does not become healthy again, its
    previous files are put back.
  - The programs C(etcd), C(etcdctl) and C(etcdutl) must be in C(/usr/local/bin), or sent by M(slipway.k8s.binaries).
author: The Slipway maintainers (!UNKNOWN)
extends_documentation_fragment:
  - slipway.k8s.common
  - slipway.k8s.common.state
  - slipway.k8s.common.gate
options:
  name:
    description:
      - This member's name, a key of O(members). Required for O(state=present).
    type: str
  members:
    description:
      - The IP address of every member, by name. Required for O(state=present).
    type: dict
  version:
    description:
      - The version of the programs, for the ledger.
    type: str
  bootstrap:
    description:
      - Let a member that has never been healthy found a new cluster. One that has been never does.
    type: bool
    default: true
  cluster_token:
    description:
      - Tells this cluster from others while it forms. It is no secret.
    type: str
    default: slipway
  serves_api:
    description:
      - After a restart, also wait until this host's API server reads from the member again.
    type: bool
    default: false
  pki_dir:
    description:
      - The folder on the host with C(ca.crt), and the C(.crt) and C(.key) of C(server), C(peer) and
        C(healthcheck-client).
    type: str
    default: /etc/kubernetes/pki/etcd
  data_dir:
    description:
      - The folder for the data. If the data is elsewhere, it is moved while the member is stopped. Unset, it stays
        where it is, which for a new member is C(/var/lib/etcd).
    type: str
  extra_args:
    description:
      - Flags of etcd, as a map from name to value. A null value removes a default flag.
    type: dict
  join:
    description:
      - Join the running cluster of the other O(members), as a learner that is promoted once it has caught up. Data
        from an earlier membership is moved to C(member.removed), or beside that.
    type: bool
    default: false
  delete_data:
    description:
      - With O(state=absent), also delete the data.
    type: bool
    default: false
"""

EXAMPLES = r"""
- name: Run an etcd cluster
  hosts: store
  become: true
  gather_facts: false
  vars:
    etcd_version: 3.6.14
    # A folder on the controller with ca.crt, and the .crt and .key of server, peer and healthcheck-client.
    certificates: "pki/{{ inventory_hostname }}"
    members: "{{ dict(groups.store | zip(groups.store | map('extract', hostvars, 'ansible_host'))) }}"
  tasks:
    - name: Send the programs
      slipway.k8s.binaries:
        releases:
          etcd: "{{ etcd_version }}"

    - name: Send each member its certificates
      ansible.builtin.copy:
        src: "{{ certificates }}/"
        dest: /etc/pki/etcd/
        mode: "0600"
      no_log: true

    - name: Start the members that are down, all together
      slipway.k8s.etcd:
        name: "{{ inventory_hostname }}"
        members: "{{ members }}"
        pki_dir: /etc/pki/etcd
        only_if_down: true
        wait: false

    - name: Apply changes to one member at a time
      slipway.k8s.etcd:
        name: "{{ inventory_hostname }}"
        members: "{{ members }}"
        pki_dir: /etc/pki/etcd
      throttle: 1
"""

RETURN = r"""
changes:
  description: What was changed, or in check mode would be.
  returned: success
  type: list
  elements: str
  sample: [start etcd]
"""

from ..module_utils.components import etcd
from ..module_utils.entry import run_module
from ..module_utils.tasks.component import GATE_OPTIONS, options_of
from ..module_utils.tasks.etcd.member import manage

OPTIONS = {
    **options_of(etcd.Spec),
    **GATE_OPTIONS,
    "join": {"type": "bool", "default": False},
    "delete_data": {"type": "bool", "default": False},
}
work = manage


def main() -> None:
    run_module(OPTIONS, work)


if __name__ == "__main__":
    main()
