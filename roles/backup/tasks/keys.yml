---
- name: Restore etcd
  block:
    - name: Lend the keys for the archive of the old data
      slipway.k8s.authority:
        from_plan: restore_keys
      when: lookup('slipway.k8s.due', 'restore_keys')
      register: _slipway_replaced
      no_log: true
  always:
    - name: Carry on
      ansible.builtin.meta: clear_host_errors
      when: _slipway_phase is defined
