---
# Rebuilds etcd from the newest data that survives a lost quorum. It needs slipway_confirm.
- name: Run recover
  import_playbook: internal/play.yml
  vars: {_slipway_operation: recover}
