---
# Takes over a running cluster of kubeadm's or Kubespray's. It needs slipway_confirm. Each pass surveys anew, so a run
# can resume anywhere.
- name: Put hosts back that are half moved, or all if that is asked for
  import_playbook: internal/play.yml
  vars: {_slipway_operation: adopt, _slipway_stage: back}

- name: Read the cluster, and move its hosts one at a time
  import_playbook: internal/play.yml
  vars: {_slipway_operation: adopt, _slipway_stage: move}

- name: Finish the adoption
  import_playbook: internal/play.yml
  vars: {_slipway_operation: adopt, _slipway_stage: finish}
