---
# Makes the cluster match the inventory.
- name: Run site
  import_playbook: internal/play.yml
  vars: {_slipway_operation: site}
