---
# Makes the OpenYurt nodes in slipway_nodes plain nodes again.
- name: Run revert
  import_playbook: internal/play.yml
  vars: {_slipway_operation: revert}
