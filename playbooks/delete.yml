---
# Removes the hosts in slipway_nodes.
- name: Run delete
  import_playbook: internal/play.yml
  vars: {_slipway_operation: delete}
