---
# Takes the cluster down. It needs slipway_confirm.
- name: Run cleanup
  import_playbook: internal/play.yml
  vars: {_slipway_operation: cleanup}
