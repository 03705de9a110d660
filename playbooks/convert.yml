---
# Makes the nodes in slipway_nodes OpenYurt nodes.
- name: Run convert
  import_playbook: internal/play.yml
  vars: {_slipway_operation: convert}
