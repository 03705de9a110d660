---
# Makes the cluster match the inventory. The plan gives each play its hosts, so an idle play costs nothing.
- name: Survey the hosts and plan
  import_playbook: parts/plan.yml
  vars: {_slipway_operation: site}
- name: Send keys, programs and packages
  import_playbook: parts/prepare.yml
- name: Run the prehooks
  import_playbook: parts/prehooks.yml
- name: Begin an upgrade
  import_playbook: parts/upgrade_start.yml

- name: Run etcd, the balancers and the control plane
  import_playbook: parts/control_plane.yml
- name: Open the API
  import_playbook: parts/api.yml
- name: Run the nodes and DNS
  import_playbook: parts/nodes.yml
- name: Apply the addons
  import_playbook: parts/addons.yml
- name: Verify
  import_playbook: parts/verify.yml
- name: Run the posthooks
  import_playbook: parts/posthooks.yml
- name: Conclude
  import_playbook: parts/conclude.yml
