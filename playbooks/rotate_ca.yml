---
# Gives the cluster new CAs. It needs slipway_confirm. Each pass surveys anew, so a run can resume anywhere.
- name: Trust the new CAs beside the old
  import_playbook: internal/play.yml
  vars: {_slipway_operation: rotate_ca, _slipway_stage: trust}

- name: Reissue every certificate
  import_playbook: internal/play.yml
  vars: {_slipway_operation: rotate_ca, _slipway_stage: reissue}

- name: Drop the old CAs
  import_playbook: internal/play.yml
  vars: {_slipway_operation: rotate_ca, _slipway_stage: drop}

- name: End the rotation
  import_playbook: internal/play.yml
  vars: {_slipway_operation: rotate_ca, _slipway_stage: idle}
