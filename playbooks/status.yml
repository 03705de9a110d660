---
# Shows health, drift and expiry. It changes nothing.
- name: Survey the hosts and plan
  import_playbook: parts/plan.yml
  vars: {_slipway_operation: status}

- name: Conclude
  import_playbook: parts/conclude.yml
