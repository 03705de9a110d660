---
# Replaces the keys that sign service-account tokens and encrypt Secrets. It needs slipway_confirm.
# Each pass surveys anew, so a run can resume anywhere.
- name: Accept the new keys beside the old
  import_playbook: internal/play.yml
  vars: {_slipway_operation: rotate_keys, _slipway_stage: accept}

- name: Sign and encrypt with the new keys
  import_playbook: internal/play.yml
  vars: {_slipway_operation: rotate_keys, _slipway_stage: switch}

- name: Retire the old keys
  import_playbook: internal/play.yml
  vars: {_slipway_operation: rotate_keys, _slipway_stage: retire}

- name: End the rotation
  import_playbook: internal/play.yml
  vars: {_slipway_operation: rotate_keys, _slipway_stage: idle}
