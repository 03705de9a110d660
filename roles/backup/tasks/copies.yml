---
- name: Keep the newest backups on two hosts
  block:
    - name: Hand over the backups that another host is to hold
      slipway.k8s.backup_copy:
        from_plan: backup_offer
      when: lookup('slipway.k8s.due', 'backup_offer')
      register: _slipway_offer
      no_log: true
    - name: Take the backups that this host is to hold
      slipway.k8s.backup_copy:
        from_plan: backup_take
      when: lookup('slipway.k8s.due', 'backup_take')
  always:
    - name: Carry on
      ansible.builtin.meta: clear_host_errors
      when: _slipway_phase is defined
