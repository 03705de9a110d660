---
# Shows health, drift and expiry. It changes nothing.
- name: Run status
  import_playbook: internal/play.yml
  vars: {_slipway_operation: status}
