---
# Writes etcd's data and the cluster's keys to slipway_backup_file.
- name: Run backup
  import_playbook: internal/play.yml
  vars: {_slipway_operation: backup}
