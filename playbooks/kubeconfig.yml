---
# Gives slipway_user a short-lived kubeconfig, or takes that user's role away.
- name: Run kubeconfig
  import_playbook: internal/play.yml
  vars: {_slipway_operation: kubeconfig}
