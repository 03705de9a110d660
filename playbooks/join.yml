---
# Adds the hosts in slipway_nodes.
- name: Run join
  import_playbook: internal/play.yml
  vars: {_slipway_operation: join}
