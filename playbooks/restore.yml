---
# Puts the cluster back as it is in slipway_backup_file. It needs slipway_confirm.
- name: Run restore
  import_playbook: internal/play.yml
  vars: {_slipway_operation: restore}
