---
- name: Survey the hosts and plan
  import_playbook: parts/plan.yml
  vars: {_slipway_operation: site}

- name: Make the cluster match the inventory
  import_playbook: parts/converge.yml

- name: Conclude
  import_playbook: parts/conclude.yml
