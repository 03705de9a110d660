---
- name: Restore etcd
  block:
    - name: Delete the old data
      slipway.k8s.restore:
        from_plan: restore_finish
        stage: finish
      when: lookup('slipway.k8s.due', 'restore_finish')
  always:
    - name: Carry on
      ansible.builtin.meta: clear_host_errors
      when: _slipway_phase is defined
