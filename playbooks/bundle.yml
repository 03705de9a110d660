---
# Collects all that the inventory needs for an install without a network.
- name: Run bundle
  import_playbook: internal/play.yml
  vars: {_slipway_operation: bundle}
