---
- name: Back up before an upgrade
  block:
    - name: Save etcd's data and the keys
      slipway.k8s.backup:
        from_plan: upgrade_backup
      when: lookup('slipway.k8s.due', 'upgrade_backup')
  always:
    - name: Carry on
      ansible.builtin.meta: clear_host_errors
      when: _slipway_phase is defined
