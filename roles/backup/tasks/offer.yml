---
- name: Restore etcd
  block:
    - name: Hand over the backup to restore
      slipway.k8s.backup_copy:
        from_plan: restore_offer
      when: lookup('slipway.k8s.due', 'restore_offer')
      register: _slipway_offer
      no_log: true
  always:
    - name: Carry on
      ansible.builtin.meta: clear_host_errors
      when: _slipway_phase is defined
