---
# Drains and reboots the hosts in slipway_nodes, in turn. It may be `all`.
- name: Survey the hosts and plan
  import_playbook: parts/plan.yml
  vars: {_slipway_operation: reboot}

- name: Open the API
  import_playbook: parts/api.yml

- name: Reboot the hosts
  import_playbook: parts/turns.yml

- name: Prove the nodes
  import_playbook: parts/proof.yml

- name: Conclude
  import_playbook: parts/conclude.yml
