---
- name: Restore etcd
  block:
    - name: Stop the services and swap the data
      slipway.k8s.restore:
        from_plan: restore_swap
        stage: swap
      when: lookup('slipway.k8s.due', 'restore_swap')
  always:
    - name: Carry on
      ansible.builtin.meta: clear_host_errors
      when: _slipway_phase is defined
