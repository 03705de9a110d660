---
# Drains and reboots the hosts in slipway_nodes, in turn. It may be `all`.
- name: Run reboot
  import_playbook: internal/play.yml
  vars: {_slipway_operation: reboot}
