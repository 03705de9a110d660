---
# Runs the task file slipway_maintain_tasks on the hosts in slipway_nodes, in turn. That may be `all`.
- name: Run maintain
  import_playbook: internal/play.yml
  vars: {_slipway_operation: maintain}
