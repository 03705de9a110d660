---
- name: Take the cluster down
  import_playbook: ../../../playbooks/cleanup.yml
  vars: {slipway_confirm: slipway}
