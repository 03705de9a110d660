---
- name: Restore etcd
  block:
    - name: Unpack the snapshot beside the data
      slipway.k8s.restore:
        from_plan: restore_unpack
        stage: unpack
      when: lookup('slipway.k8s.due', 'restore_unpack')
  always:
    - name: Carry on
      ansible.builtin.meta: clear_host_errors
      when: _slipway_phase is defined
